"""The base of every group of settings: immutable, and strict about names."""

import difflib
from typing import Any, Self

import pydantic

from scanseg.errors import ScanError


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, values: Any) -> Any:
        for name in values if isinstance(values, dict) else ():
            if name not in cls.model_fields:
                nearest = difflib.get_close_matches(str(name), cls.model_fields, 1, 0)[0]
                raise ValueError(f"there is no setting {name!r}; the nearest is {nearest!r}")
        return values

    @classmethod
    def checked(cls, values: Any) -> Self:
        """Validate, and report the first problem as one line."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            place, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
            raise ScanError(f"{place}: {message}" if place else message) from None
