"""The settings by which a block is given its filter."""

from typing import Self

from pydantic import Field, model_validator

from kafflow.filters.base import Filter, load
from kafflow.graph.block import InputPath, OutputPath
from kafflow.settings import Settings


class FilterChoice(Settings):
    """A filter, or the file of a saved one, and where it is saved to."""

    filter: Filter | None = Field(None, description="By default `auto`. It works on a copy.")
    load: InputPath | None = Field(None, description="A saved filter to use, in place of `filter`.")
    save: OutputPath | None = Field(None, description="Where to save the filter after the run.")

    @model_validator(mode="after")
    def _only_one(self) -> Self:
        if self.filter and self.load:
            raise ValueError("give either filter or load")
        return self

    def chosen(self) -> Filter | None:
        """The filter that was given or named."""
        return load(self.load) if self.load else self.filter
