"""Counts how often this process waits for PostgreSQL to answer what it has only just sent."""


class RoundTrips:
    def __init__(self, patch):
        from nightrun.store.postgres.wire import Wire

        self.count, fresh, send, answers = 0, [], Wire.send, Wire.answers

        def sending(wire, statements):
            fresh.append(batch := send(wire, statements))
            return batch

        def waiting(wire, batch, seconds):
            if any(batch is each for each in fresh):
                self.count += 1
                fresh.clear()
            return answers(wire, batch, seconds)

        patch.setattr(Wire, "send", sending)
        patch.setattr(Wire, "answers", waiting)

    def of(self, action):
        before = self.count
        action()
        return self.count - before
