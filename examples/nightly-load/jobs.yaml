jobs:
  load:
    description: Check the day's orders and put them into the warehouse
    start:
      time: "02:00"
      file: {path: "in/orders-{{ date }}.csv", stable: 1s}
    deadline: "05:00"
    retry: {times: 2, delay: 5m, backoff: 2}
    steps:
      - name: count
        shell: echo "rows=$(tail -n +2 "$NIGHTRUN_EVENT_PATH" | wc -l)" >> "$NIGHTRUN_RESULT"
      - name: post
        program: orders:post
        params: {path: "{{ event.path }}", rows: "{{ results.count.rows }}"}

  transform:
    description: Sum up the revenue, if there were orders
    start: {after: load}
    if: results.load.documents > 0
    python: transform-env/bin/python
    program: revenue:sum_up

  report:
    description: Write the day's report, also for a day without orders
    start: {after: {job: transform, when: not_failed}}
    program: orders:report
