"""A stand-in for the line's `EventQueue`, for tests of a single worker."""

from station.line.tracking.events import FaultChanged


class EventList(list):
    put = handle_now = list.append

    def of(self, kind):
        return [event for event in self if isinstance(event, kind)]

    @property
    def faults(self):
        return [event.fault for event in self.of(FaultChanged)]
