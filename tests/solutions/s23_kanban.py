from s23_kanban import kanban
from s23_kanban.exercise import MAX_RENEWALS

claim = kanban.claim


def heartbeat(home, card, ended):
    for _ in range(MAX_RENEWALS):
        if ended.wait(kanban.LEASE_SECONDS / 3) or not kanban.renew(home, card):
            return
    if not ended.wait(kanban.LEASE_SECONDS / 3):
        kanban.fail(home, card, "It took too long.")


def choose_and_then_mark(home):
    cards = kanban.cards(home)
    for card in cards.values():
        if card.state == "ready" and (not card.needs or cards[card.needs].state == "done"):
            mark = "UPDATE cards SET state = 'running', attempt = attempt + 1, expires = :now + 60"
            return kanban.sql(home, f"{mark} WHERE id = :id RETURNING *", id=card.id)[0]
    return None


WRONG = {"claim": choose_and_then_mark, "heartbeat": kanban.heartbeat}
