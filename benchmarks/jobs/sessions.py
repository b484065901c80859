from shared import summarise_sessions


def map_line(line, emit):
    user, ts, _, amount = line.split(",")
    if user != "user":
        emit(user, (int(ts), float(amount)))


def reducer(user, events):
    return summarise_sessions(events)
