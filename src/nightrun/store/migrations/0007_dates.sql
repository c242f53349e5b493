CREATE INDEX runs_of_day ON runs (job, for_date) WHERE for_date IS NOT NULL;

-- Explained in store/reports/search.py.
CREATE INDEX runs_of_date ON runs (date)
    WHERE ended + 0 IS NOT NULL AND (due <> created OR ended > created + 3600 OR by_hand OR for_date || '' <> '' OR parent + 0 > 0);
