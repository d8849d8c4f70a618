"""Who lives in the demo and what they say, read from the TOML files beside this one."""

from importlib.resources import files
from typing import TypeVar

from msgspec import Struct, toml

T = TypeVar("T")


class Person(Struct, frozen=True):
    handle: str
    name: str
    location: str
    bio: str
    verified: bool = False
    private: bool = False
    picture: str = ""  # a scene, in place of a portrait


class Crowd(Struct, frozen=True):
    given: list[str]
    family: list[str]
    locations: list[str]
    bios: list[str]


class People(Struct, frozen=True):
    cast: list[Person]
    strangers: list[str]
    crowd: Crowd


class Thread(Struct, frozen=True):
    lines: list[str]
    pictures: dict[str, str] = {}
    reposter: str = ""


class Threads(Struct, frozen=True):
    history: list[Thread]
    upcoming: list[Thread]


class Topic(Struct, frozen=True):
    lines: list[str]
    endings: list[str]
    category: str = ""
    countries: tuple[str, ...] = ()


class Chatter(Struct, frozen=True):
    welcomes: list[str]
    everyday: Topic
    topics: list[Topic]


def _read(name: str, shape: type[T]) -> T:
    return toml.decode(files("feedloom.demo").joinpath(name).read_bytes(), type=shape)


PEOPLE = _read("people.toml", People)
THREADS = _read("threads.toml", Threads)
CHATTER = _read("chatter.toml", Chatter)
VISITOR = PEOPLE.cast[0].handle
