"""Counts how often this process waits for PostgreSQL."""


class RoundTrips:
    def __init__(self, patch):
        from nightrun.store.postgres.wire import Wire

        self.count, exchange = 0, Wire.exchange

        def counting(*arguments):
            self.count += 1
            return exchange(*arguments)

        patch.setattr(Wire, "exchange", counting)

    def of(self, action):
        before = self.count
        action()
        return self.count - before
