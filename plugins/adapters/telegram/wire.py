"""The Bot API's objects, as far as we read them."""

import msgspec

GENERAL_TOPIC = 1


class _Object(msgspec.Struct, frozen=True, kw_only=True, rename={"author": "from"}):
    pass


class User(_Object, frozen=True):
    id: int
    is_bot: bool = False
    first_name: str = ""
    last_name: str = ""
    username: str = ""
    can_read_all_group_messages: bool = False

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip()


class Chat(_Object, frozen=True):
    id: int
    type: str
    title: str = ""
    is_direct_messages: bool = False


class Entity(_Object, frozen=True):
    type: str
    offset: int
    length: int
    url: str = ""
    user: User | None = None


class Upload(_Object, frozen=True):
    """Any kind of media, and the answer to `getFile`."""

    file_id: str
    file_name: str = ""
    file_path: str = ""
    file_size: int | None = None
    mime_type: str = ""
    width: int = 0
    emoji: str = ""
    is_animated: bool = False
    is_video: bool = False


class Excerpt(_Object, frozen=True):
    text: str


class Location(_Object, frozen=True):
    latitude: float
    longitude: float


class Venue(_Object, frozen=True):
    location: Location
    title: str = ""
    address: str = ""


class Contact(_Object, frozen=True):
    phone_number: str = ""
    first_name: str = ""
    last_name: str = ""


class Item(_Object, frozen=True):
    """A poll's option, or a checklist's task."""

    text: str = ""
    completion_date: int = 0


class Poll(_Object, frozen=True):
    question: str = ""
    options: tuple[Item, ...] = ()


class Checklist(_Object, frozen=True):
    title: str = ""
    tasks: tuple[Item, ...] = ()


class Dice(_Object, frozen=True):
    emoji: str
    value: int


class Game(_Object, frozen=True):
    title: str = ""
    description: str = ""


class Key(_Object, frozen=True):
    callback_data: str = ""


class Keyboard(_Object, frozen=True):
    inline_keyboard: tuple[tuple[Key, ...], ...] = ()


class Message(_Object, frozen=True):
    message_id: int
    chat: Chat
    date: int = 0
    edit_date: int = 0
    author: User | None = None
    sender_chat: Chat | None = None
    author_signature: str = ""
    is_automatic_forward: bool = False
    forward_origin: object = None
    message_thread_id: int = 0
    is_topic_message: bool = False
    forum_topic_created: object = None
    reply_to_message: "Message | None" = None
    quote: Excerpt | None = None
    text: str = ""
    entities: tuple[Entity, ...] = ()
    caption: str = ""
    caption_entities: tuple[Entity, ...] = ()
    photo: tuple[Upload, ...] = ()
    sticker: Upload | None = None
    voice: Upload | None = None
    audio: Upload | None = None
    video: Upload | None = None
    video_note: Upload | None = None
    animation: Upload | None = None
    document: Upload | None = None
    checklist: Checklist | None = None
    contact: Contact | None = None
    dice: Dice | None = None
    game: Game | None = None
    location: Location | None = None
    paid_media: object = None
    poll: Poll | None = None
    rich_message: object = None
    story: object = None
    venue: Venue | None = None
    reply_markup: Keyboard = Keyboard()
    migrate_to_chat_id: int = 0
    migrate_from_chat_id: int = 0

    @property
    def topic(self) -> str:
        """Empty for a forum's General, and for a chain of replies, which has a `message_thread_id` too."""
        general = self.message_thread_id == GENERAL_TOPIC and self.chat.type != "private"
        return str(self.message_thread_id) if self.is_topic_message and not general else ""


class Press(_Object, frozen=True):
    id: str
    author: User
    message: Message | None = None
    data: str = ""


class MemberChange(_Object, frozen=True):
    chat: Chat


class Member(_Object, frozen=True):
    status: str
    user: User


class Update(_Object, frozen=True):
    update_id: int
    message: Message | None = None
    edited_message: Message | None = None
    callback_query: Press | None = None
    chat_member: MemberChange | None = None


UPDATE_KINDS = [name for name in Update.__struct_fields__ if name != "update_id"]


class Webhook(_Object, frozen=True):
    url: str
    pending_update_count: int = 0
    last_error_message: str = ""
