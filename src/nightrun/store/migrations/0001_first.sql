-- ID and BLOB are filled in by each dialect. Instants are seconds since the epoch; JSON is text.

CREATE TABLE system (
    revision BIGINT NOT NULL,
    running_since DOUBLE PRECISION NOT NULL,
    paused BOOLEAN NOT NULL,
    settings TEXT NOT NULL,
    timezone TEXT NOT NULL,
    switches TEXT NOT NULL,
    intercepts TEXT NOT NULL DEFAULT '[]',
    collected_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    collected_run BIGINT NOT NULL DEFAULT 0,
    follower TEXT
);
INSERT INTO system (revision, running_since, paused, settings, timezone, switches)
VALUES (0, 0, FALSE, '{}', 'UTC', '{}');

-- What `apply` was given, by kind and name.
CREATE TABLE catalog (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    body TEXT NOT NULL,
    project TEXT,
    source TEXT,
    edited_by TEXT,
    edited DOUBLE PRECISION,
    PRIMARY KEY (kind, name)
);

-- The immutable copies that runs point to. The id is a digest of the body.
CREATE TABLE definitions (
    id BIGINT PRIMARY KEY,
    body BLOB NOT NULL
);

CREATE TABLE jobs (
    name TEXT PRIMARY KEY,
    definition BIGINT NOT NULL,
    disabled BOOLEAN NOT NULL,
    last_run BIGINT,
    dropped TEXT NOT NULL,
    confined TEXT -- explained in delivery/sight.py
);

-- The columns are explained in model/state.py.
CREATE TABLE runs (
    id ID,
    job TEXT NOT NULL,
    definition BIGINT NOT NULL,
    job_class TEXT NOT NULL,
    username TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    params TEXT NOT NULL,
    status TEXT NOT NULL,
    key TEXT,
    target TEXT NOT NULL,
    parent BIGINT,
    origin BIGINT,
    due DOUBLE PRECISION,
    date TEXT,
    alone BOOLEAN NOT NULL,
    by_hand BOOLEAN NOT NULL,
    skips TEXT,
    standing BOOLEAN NOT NULL,
    held BOOLEAN NOT NULL,
    intercept TEXT,
    not_before DOUBLE PRECISION,
    awaits TEXT,
    event_cursor BIGINT NOT NULL,
    event TEXT,
    predecessors INTEGER NOT NULL,
    any_time BOOLEAN NOT NULL,
    start_by DOUBLE PRECISION,
    deadline DOUBLE PRECISION,
    late BOOLEAN NOT NULL,
    at_risk BOOLEAN NOT NULL,
    fell_due DOUBLE PRECISION,
    wake_at DOUBLE PRECISION,
    queue TEXT,
    queued DOUBLE PRECISION,
    locking BOOLEAN NOT NULL,
    followed BOOLEAN NOT NULL,
    start_followed BOOLEAN NOT NULL DEFAULT FALSE,
    children INTEGER NOT NULL,
    first_child BIGINT,
    share DOUBLE PRECISION,
    instance TEXT,
    process INTEGER,
    claim INTEGER NOT NULL,
    step INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    no_retry BOOLEAN NOT NULL DEFAULT FALSE,
    started DOUBLE PRECISION,
    step_started DOUBLE PRECISION,
    expires DOUBLE PRECISION,
    stop TEXT,
    ended DOUBLE PRECISION,
    reason TEXT,
    message TEXT,
    return_code BIGINT,
    result TEXT,
    progress DOUBLE PRECISION,
    pulse TEXT,
    cpu_seconds DOUBLE PRECISION,
    peak_memory BIGINT,
    steps TEXT,
    stays TEXT,
    no_deliver BOOLEAN NOT NULL DEFAULT FALSE,
    sends BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX runs_open ON runs (queue, job_class, queued, id) WHERE ended IS NULL;
CREATE INDEX runs_ended ON runs (ended, id) WHERE ended IS NOT NULL;
CREATE INDEX runs_of_job ON runs (job, id);
CREATE INDEX runs_of_user ON runs (username, id);
CREATE INDEX runs_to_wake ON runs (wake_at, job_class, id) WHERE wake_at IS NOT NULL;
-- A query that says `ended + 0` cannot be answered by a walk through runs_open.
CREATE INDEX runs_awaiting ON runs (awaits) WHERE awaits IS NOT NULL AND ended + 0 IS NULL;
CREATE INDEX runs_with_deadline ON runs ((CASE WHEN started IS NULL THEN coalesce(not_before, 0) ELSE 0 END), deadline)
    WHERE deadline IS NOT NULL AND ended IS NULL AND NOT late;
CREATE INDEX runs_cancelled ON runs (id) WHERE reason IS NOT NULL;
CREATE INDEX runs_cancelled_of_job ON runs (job, id) WHERE reason IS NOT NULL;
CREATE INDEX runs_of_parent ON runs (parent, id) WHERE parent IS NOT NULL;
CREATE INDEX runs_of_origin ON runs (origin, id) WHERE origin IS NOT NULL;
CREATE UNIQUE INDEX runs_standing ON runs (job) WHERE standing;
CREATE UNIQUE INDEX runs_by_key ON runs (username, key) WHERE key IS NOT NULL AND reason IS NULL;

-- Explained in store/active.py.
CREATE TABLE resumed (
    run BIGINT PRIMARY KEY
);

CREATE TABLE edges (
    predecessor BIGINT NOT NULL,
    successor BIGINT NOT NULL,
    needs TEXT NOT NULL,
    PRIMARY KEY (predecessor, needs, successor)
);
CREATE INDEX edges_of_successor ON edges (successor);

-- A lock's holders and waiters in one line. Holders have the empty rank, so they come first.
CREATE TABLE lock_requests (
    run BIGINT NOT NULL,
    name TEXT NOT NULL,
    units BIGINT NOT NULL,
    rank TEXT NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (run, name)
);
CREATE INDEX lock_line ON lock_requests (name, rank, since, run, units);

-- The sum of the holders' units, for each lock that is held and can have several holders.
CREATE TABLE locks_held (
    name TEXT PRIMARY KEY,
    units BIGINT NOT NULL
);

-- The columns of these two are explained in store/splits.py.
CREATE TABLE splits (
    origin BIGINT NOT NULL,
    step INTEGER NOT NULL,
    planner BIGINT NOT NULL,
    run BIGINT NOT NULL,
    attempt INTEGER NOT NULL,
    at_once INTEGER NOT NULL,
    selecting TEXT NOT NULL,
    PRIMARY KEY (origin, step)
);
CREATE INDEX splits_of_run ON splits (run);

CREATE TABLE sub_jobs (
    run BIGINT PRIMARY KEY,
    planner BIGINT NOT NULL,
    step INTEGER NOT NULL,
    variant TEXT NOT NULL,
    workload DOUBLE PRECISION NOT NULL,
    documents BIGINT NOT NULL
);
CREATE INDEX sub_jobs_of_split ON sub_jobs (planner, step, run);

CREATE TABLE events (
    id ID,
    name TEXT NOT NULL,
    param TEXT,
    time DOUBLE PRECISION NOT NULL,
    username TEXT NOT NULL,
    run BIGINT,
    outcome TEXT,
    due DOUBLE PRECISION,
    date TEXT,
    committed DOUBLE PRECISION,
    unlisted BOOLEAN NOT NULL DEFAULT FALSE,
    source TEXT,
    path TEXT,
    to_commit BIGINT,
    no_deliver BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX events_by_name ON events (name, id);
CREATE INDEX events_by_param ON events (name, param, id);

-- These two are explained in store/followers.py.
CREATE TABLE followers (
    username TEXT NOT NULL,
    name TEXT NOT NULL,
    heard DOUBLE PRECISION NOT NULL,
    waits TEXT NOT NULL,
    PRIMARY KEY (username, name)
);

CREATE TABLE events_deleted (
    name TEXT NOT NULL,
    param TEXT NOT NULL,
    event BIGINT NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name, param)
);
CREATE INDEX events_deleted_by_name ON events_deleted (name, event);

-- These three are explained in store/watches.py.
CREATE TABLE watches (
    job TEXT PRIMARY KEY,
    top TEXT NOT NULL,
    workstation TEXT NOT NULL,
    awaits TEXT NOT NULL,
    began DOUBLE PRECISION NOT NULL,
    since DOUBLE PRECISION,
    history BOOLEAN NOT NULL,
    last_event BIGINT NOT NULL,
    last_time DOUBLE PRECISION,
    fault TEXT,
    fault_since DOUBLE PRECISION,
    gap_found DOUBLE PRECISION
);

CREATE TABLE owed_commits (
    workstation TEXT NOT NULL,
    name TEXT NOT NULL,
    event BIGINT NOT NULL,
    PRIMARY KEY (workstation, name, event)
);

CREATE TABLE files_taken (
    digest TEXT PRIMARY KEY,
    run BIGINT NOT NULL,
    trace TEXT NOT NULL
);

-- A log or spool in pieces; `position` is the offset of a piece's first byte.
CREATE TABLE output (
    run BIGINT NOT NULL,
    stream TEXT NOT NULL,
    position BIGINT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (run, stream, position)
);

-- The columns of these four are explained in model/tree_state.py.
CREATE TABLE trees (
    id ID,
    name TEXT NOT NULL,
    description TEXT,
    body TEXT NOT NULL,
    params TEXT NOT NULL,
    username TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL
);

CREATE TABLE activities (
    id ID,
    tree BIGINT NOT NULL,
    path TEXT NOT NULL,
    definition BIGINT NOT NULL,
    needs TEXT NOT NULL,
    max_errors BIGINT,
    loader BIGINT,
    loaded BOOLEAN NOT NULL,
    message TEXT,
    fields TEXT NOT NULL,
    new BIGINT NOT NULL,
    running BIGINT NOT NULL,
    finished BIGINT NOT NULL,
    error BIGINT NOT NULL,
    in_doubt BIGINT NOT NULL,
    skipped BIGINT NOT NULL
);
CREATE INDEX activities_of_tree ON activities (tree, id);

CREATE TABLE tree_jobs (
    run BIGINT PRIMARY KEY,
    tree BIGINT NOT NULL,
    stop BOOLEAN NOT NULL,
    window_closed BOOLEAN NOT NULL,
    settled INTEGER NOT NULL,
    waits_for TEXT NOT NULL,
    pid BIGINT,
    rate DOUBLE PRECISION,
    activity BIGINT,
    chunk BIGINT NOT NULL,
    first_task BIGINT NOT NULL,
    last_task BIGINT NOT NULL,
    held INTEGER NOT NULL
);
CREATE INDEX tree_jobs_of_tree ON tree_jobs (tree, run);

CREATE TABLE tasks (
    activity BIGINT NOT NULL,
    number BIGINT NOT NULL,
    status TEXT NOT NULL,
    fields TEXT NOT NULL,
    run BIGINT,
    failures INTEGER NOT NULL,
    not_before DOUBLE PRECISION,
    ended DOUBLE PRECISION,
    seconds DOUBLE PRECISION,
    message TEXT,
    result TEXT,
    output TEXT,
    PRIMARY KEY (activity, number)
);
CREATE INDEX tasks_new ON tasks ((activity + 0), number) WHERE status = 'new';
CREATE INDEX tasks_with_message ON tasks ((activity + 0), number) WHERE message IS NOT NULL;

-- The bodies of these two are explained in model/figures.py.
CREATE TABLE job_figures (
    day TEXT NOT NULL,
    job TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (day, job)
);

CREATE TABLE hour_figures (
    hour BIGINT PRIMARY KEY,
    body BLOB NOT NULL
);

CREATE TABLE instances (
    name TEXT PRIMARY KEY,
    token TEXT NOT NULL,
    host TEXT NOT NULL,
    pid BIGINT NOT NULL,
    started DOUBLE PRECISION NOT NULL,
    work_processes INTEGER NOT NULL,
    reserved_for_a INTEGER NOT NULL,
    scheduler_interval DOUBLE PRECISION,
    groups TEXT NOT NULL,
    stopping BOOLEAN NOT NULL,
    drained BOOLEAN NOT NULL,
    lock TEXT NOT NULL,
    lease DOUBLE PRECISION,
    renewals BIGINT NOT NULL,
    renewed DOUBLE PRECISION NOT NULL,
    mode TEXT
);

CREATE TABLE audit (
    id ID,
    time DOUBLE PRECISION NOT NULL,
    username TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    reason TEXT,
    run BIGINT,
    job TEXT
);
CREATE INDEX audit_of_user ON audit (username, id);
CREATE INDEX audit_of_action ON audit (action, id);
CREATE INDEX audit_of_job ON audit (job, id) WHERE job IS NOT NULL;
CREATE INDEX audit_by_time ON audit (time);
CREATE INDEX audit_of_run ON audit (run, id) WHERE run IS NOT NULL;

CREATE TABLE users (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    jobs TEXT NOT NULL,
    technical BOOLEAN NOT NULL,
    locked BOOLEAN NOT NULL,
    expires DOUBLE PRECISION,
    password TEXT
);

-- API tokens, browser sessions and setup secrets, each known only by its digest.
CREATE TABLE tokens (
    id ID,
    digest TEXT NOT NULL,
    username TEXT NOT NULL,
    kind TEXT NOT NULL,
    label TEXT,
    created DOUBLE PRECISION NOT NULL,
    expires DOUBLE PRECISION
);
CREATE UNIQUE INDEX tokens_by_digest ON tokens (digest);

-- Changing requests over HTTP that had an Idempotency-Key. The key and the request are kept as digests.
CREATE TABLE requests (
    key TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    answer BLOB
);
CREATE INDEX requests_by_time ON requests (time);

-- Requests to end a protected run.
CREATE TABLE approvals (
    run BIGINT PRIMARY KEY,
    action TEXT NOT NULL,
    username TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    reason TEXT NOT NULL
);

-- The files that runs have attached to their spool.
CREATE TABLE attachments (
    run BIGINT NOT NULL,
    name TEXT NOT NULL,
    position BIGINT NOT NULL,
    step INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (run, name, position)
);

-- The columns of these two are explained in model/outbox.py.
CREATE TABLE outbox (
    id ID,
    kind TEXT NOT NULL,
    lane TEXT NOT NULL,
    status TEXT NOT NULL,
    run BIGINT,
    job TEXT NOT NULL,
    envelope TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    token TEXT NOT NULL,
    key TEXT,
    step INTEGER NOT NULL,
    next_try DOUBLE PRECISION,
    attempts INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    ended DOUBLE PRECISION,
    error TEXT,
    document BLOB
);
CREATE INDEX outbox_due ON outbox (lane, next_try, id) WHERE next_try IS NOT NULL;
CREATE INDEX outbox_of_job ON outbox (job, id);
CREATE INDEX outbox_by_status ON outbox (status, id);
CREATE INDEX outbox_ended ON outbox (ended) WHERE ended IS NOT NULL;
CREATE INDEX outbox_of_run ON outbox (run, id);
CREATE UNIQUE INDEX outbox_by_key ON outbox (key) WHERE key IS NOT NULL;

CREATE TABLE incidents (
    job TEXT NOT NULL,
    topic TEXT NOT NULL,
    address TEXT NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    latest DOUBLE PRECISION NOT NULL,
    last_run BIGINT NOT NULL,
    about TEXT NOT NULL,
    times BIGINT NOT NULL,
    others BIGINT NOT NULL,
    told DOUBLE PRECISION NOT NULL,
    told_times BIGINT NOT NULL,
    passed DOUBLE PRECISION,
    relapsed BOOLEAN NOT NULL,
    PRIMARY KEY (job, topic, address)
);
