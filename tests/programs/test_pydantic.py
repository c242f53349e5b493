import datetime as dt
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    PositiveInt,
    RootModel,
    SecretStr,
    computed_field,
    field_validator,
)

import nightrun
from nightrun import testing
from nightrun.programs.parameters import check_params, parameters_of
from nightrun.secrets.step_secrets import Finder


class Line(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    article: str
    amount: Decimal = Field(gt=0, alias="sum")

    @computed_field
    def twice(self) -> Decimal:
        return self.amount * 2


class Order(BaseModel):
    day: dt.date
    lines: list[Line] = []
    follows: "Order | None" = None
    tags: Annotated[
        list[str], BeforeValidator(lambda text: text.split() if isinstance(text, str) else text)
    ] = []
    count: int = 0
    link: HttpUrl | None = None

    @field_validator("count", mode="before")
    @classmethod
    def dozen(cls, value):
        return 12 if value == "dozen" else value


class Cat(BaseModel):
    kind: Literal["cat"]
    code: int


class Dog(BaseModel):
    kind: Literal["dog"]
    code: str


@nightrun.program
def book(order: Order, most: PositiveInt = 1):
    return {"orders": [order], "class": type(order).__name__}


@nightrun.program
def feed(pets: RootModel[list[Annotated[Cat | Dog, Field(discriminator="kind")]]]):
    return pets


def test_models_are_parameters_and_results():
    given = {
        "day": "2027-01-31",
        "lines": [{"article": "007", "sum": "1.10"}],
        "tags": "a b",
        "count": "dozen",
    }
    given |= {"follows": {"day": "2027-01-30"}, "link": "https://example.com/", "other": 1}
    assert check_params(parameters_of(book, "book").signature, {"order": given}) == []
    result = testing.run(book, {"order": given}).result
    (order,) = result["orders"]
    assert (result["class"], order["tags"], order["count"]) == ("Order", ["a", "b"], 12)
    assert order["lines"] == [{"article": "007", "sum": "1.10", "twice": "2.20"}]
    assert (
        testing.run(
            book, {"order": Order(**given | {"lines": [Line(article="007", sum=Decimal("1.10"))]})}
        ).result
        == result
    )


def test_pydantic_chooses_within_a_union():
    pets = testing.run(
        feed, {"pets": '[{"kind": "dog", "code": "007"}, {"kind": "cat", "code": "7"}]'}
    ).result
    assert [each["code"] for each in pets] == ["007", 7]


@pytest.mark.parametrize(
    ("params", "cause", "by_signature"),
    [
        ({"order": {}}, "its field 'day'", True),
        ({"order": {"day": "31.1."}}, "'order.day' got '31.1.'", True),
        ({"order": {"day": "2027-01-31", "lines": [{"articel": "a"}]}}, "Did you mean 'article'", True),
        (
            {"order": {"day": "2027-01-31", "lines": [{"article": "a", "sum": 0}]}},
            r"'order.lines\[0\].sum'.*greater than 0",
            False,
        ),
        ({"order": {"day": "2027-01-31"}, "most": "0"}, "greater than 0", False),
    ],
)
def test_a_wrong_value_is_named(params, cause, by_signature):
    with pytest.raises(nightrun.BadInput, match=cause):
        testing.run(book, params)
    assert bool(check_params(parameters_of(book, "book").signature, params)) == by_signature


def test_a_secret_is_found_in_a_model():
    assert Finder({"long-password": "it"}).find({"pet": Dog(kind="dog", code="long-password")}) == "it"


@pytest.mark.databases("sqlite")
def test_in_a_real_run(system):
    system.write(
        "pets.py",
        """
        import nightrun, pydantic

        class Cat(pydantic.BaseModel):
            code: int

        @nightrun.program
        def older(cat: Cat) -> Cat:
            return Cat(code=cat.code + 1)
        """,
    )
    with pytest.raises(nightrun.BadInput, match=r"'cat\.code' got 'x'"):
        system.apply("jobs: {a: {program: 'pets:older', params: {cat: {code: x}}}}")
    system.apply("jobs: {a: {program: 'pets:older', params: {cat: {code: '{{ date.day }}'}}}}")
    system.start()
    numbers = [system.client.start("a"), system.client.submit("pets:older", {"cat": Cat(kind="cat", code=7)})]
    system.settle()
    assert [system.client.get(number).result for number in numbers] == [{"code": 2}, {"code": 8}]


class Login(BaseModel):
    user: str
    password: SecretStr | None = None


@nightrun.program
def log_in(login: Login = Login(user="usual", password="unshown")):  # noqa: B008
    return [login.user, login.password and login.password.get_secret_value()]


def test_a_secret_field_is_refused_rather_than_stored_as_asterisks():
    with pytest.raises(nightrun.BadInput, match=r"The Login holds a secret field.*`env`"):
        testing.run(log_in, {"login": Login(user="erp", password="horse")})
    assert testing.run(log_in, {"login": Login(user="*" * 10)}).result == ["*" * 10, None]
    assert testing.run(log_in).result == ["usual", "unshown"]
