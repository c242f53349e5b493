"""A chain's members as a graph."""

from nightrun.model.run import Member, Reason, RunDetail
from nightrun.timing import durations
from nightrun.web.pages import graph
from nightrun.web.pages.page import Visit


def lay_out(visit: Visit, chain: RunDetail) -> graph.Graph | None:
    if chain.steps or chain.members_left_out or not chain.members:
        return None
    members = {each.job.rpartition("/")[2]: each for each in chain.members}
    nodes = [
        graph.Node(
            key=name,
            name=name,
            state=each.reason or each.status,
            needs=[(other, each.when.get(other, "finished")) for other in each.after if other in members],
            detail=_took(visit, each),
            warning="late" if each.late else "at risk" if each.at_risk else "",
            address=visit.url("runs", each.id),
            urgency=_urgency(each),
        )
        for name, each in members.items()
    ]
    return graph.lay_out(nodes, _path(members), None if visit.query.get("all") else visit.here(all=1))


def _took(visit: Visit, member: Member) -> str:
    if not member.started:
        return ""
    return durations.spell(durations.between(member.started, member.ended or visit.now))


def _urgency(member: Member) -> int:
    if member.failed:
        return 2 if member.reason == Reason.PREDECESSOR else 3
    return int(bool(member.started and not member.ended))


def _path(members: dict[str, Member]) -> list[str]:
    """Back from the one that has worked last, each time to the predecessor that did."""
    begun = {
        name: (not each.ended, each.ended or each.started) for name, each in members.items() if each.started
    }
    found, among = [], list(begun)
    while among:
        found.append(max(among, key=begun.__getitem__))
        among = [name for name in members[found[-1]].after if name in begun]
    return found[::-1] if found[1:] else []
