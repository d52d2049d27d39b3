"""Locations, polls and the like, in words."""

from hubbub.plugins.adapters.common.wording import card, poll
from hubbub.plugins.adapters.telegram.wire import Location, Message


def card_text(message: Message) -> str:
    """Empty if the message is none of them."""
    if venue := message.venue:  # it is given as a location too
        return card("location", venue.title, venue.address, _coordinates(venue.location))
    if message.location:
        return card("location", _coordinates(message.location))
    if contact := message.contact:
        return card("contact", f"{contact.first_name} {contact.last_name}", contact.phone_number)
    if message.poll:
        return poll(message.poll.question, (option.text for option in message.poll.options))
    if message.dice:
        return card("dice", f"{message.dice.emoji} {message.dice.value}")
    if message.game:
        return card("game", message.game.title, message.game.description)
    if checklist := message.checklist:
        tasks = (task.text + " (done)" * bool(task.completion_date) for task in checklist.tasks)
        return card("checklist", checklist.title, " / ".join(tasks))
    return ""


def _coordinates(location: Location) -> str:
    return f"latitude {location.latitude}, longitude {location.longitude}"
