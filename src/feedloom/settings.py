"""Settings, each read from the environment as `FEEDLOOM_` and its name in capitals."""

import os
from collections.abc import Mapping
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct, ValidationError, convert
from msgspec.structs import fields

from feedloom.model.errors import Refused


class Settings(Struct, frozen=True, kw_only=True):
    data_dir: Path = Path("feedloom-data")
    admin_key: str = ""
    store_url: str = ""
    cache_url: str = ""
    events_url: str = ""
    search_url: str = ""
    media_url: str = ""
    cdn_url: str = ""
    celebrity_threshold: Annotated[int, Meta(ge=0)] = 100_000
    timeline_size: Annotated[int, Meta(ge=5, le=100_000)] = 800
    inactive_days: Annotated[float, Meta(gt=0, le=3_650)] = 30
    max_post_length: Annotated[int, Meta(ge=1, le=10_000)] = 280
    memory_mb: Annotated[int, Meta(ge=1)] = 768
    rank_file: str = ""
    rank_budget_ms: Annotated[float, Meta(gt=0, le=60_000)] = 80
    rank_log_per_hour: Annotated[int, Meta(ge=0)] = 2_000
    rank_log_days: Annotated[float, Meta(gt=0, le=365)] = 14
    rate_limits: Literal["on", "off"] = "on"
    access_log: Literal["on", "off"] = "off"
    sign_up: Literal["open", "closed"] = "closed"
    cors_origins: tuple[str, ...] = ()
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = ()

    @property
    def clustered(self) -> bool:
        """Whether several processes can serve together."""
        return bool(self.store_url and self.cache_url)

    @property
    def store_file(self) -> Path:
        return self.data_dir / "feedloom.db"

    @property
    def store_name(self) -> str:
        """For people to read. A URL holds a password, so only its kind is given."""
        kind = self.store_url.partition(":")[0][:10]
        return f"FEEDLOOM_STORE_URL ({kind})" if kind else str(self.store_file.absolute())

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self:
        values = {}
        for field in fields(cls):
            name = f"FEEDLOOM_{field.name.upper()}"
            if text := environment.get(name, "").strip():
                try:
                    values[field.name] = _parse(field.name, text, field.type)
                except (ValidationError, ValueError) as error:
                    raise Refused(str(error), name) from None
        return cls(**values)


def _parse(name: str, text: str, shape: Any) -> Any:
    match name:
        case "data_dir":
            return Path(text)
        case "cors_origins":
            return tuple(text.replace(",", " ").split())
        case "trusted_proxies":
            return tuple(map(ip_network, text.replace(",", " ").split()))
    return convert(text, shape, strict=False)
