"""Every case, with its usual size."""

from benchmarks.growth.cases import (
    definitions,
    housekeeping,
    long_jobs,
    output,
    trees,
    triggers,
    users,
    waiting,
)

USUAL_SIZES = {
    output.output: 100,
    output.deliveries: 20,
    long_jobs.steps: 30,
    long_jobs.wide_chain: 60,
    long_jobs.deep_chain: 100,
    long_jobs.parallel: 60,
    waiting.queue: 270,
    waiting.locks: 100,
    waiting.intercepts: 20,
    triggers.events: 50,
    triggers.files: 20,
    triggers.successors: 50,
    triggers.timetables: 20,
    definitions.job_files: 50,
    trees.activities: 50,
    trees.tasks: 400,
    users.users: 100,
    housekeeping.history: 1500,
}
