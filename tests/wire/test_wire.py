import asyncio
import threading

import anyio
import pytest

from chimera_lsp import Wire
from chimera_lsp.events import EventBus
from chimera_lsp.wire.types import (
    ApprovalRequest,
    ApprovalResponse,
    StepBegin,
    TurnBegin,
    UserAnswer,
    UserQuestion,
    WireMessage,
)
from chimera_lsp.wire.wire import WireTimeout


def test_a_raising_listener_harms_nobody(caplog):
    wire, seen = Wire(), []
    wire.on_message(lambda message: 1 / 0)
    wire.on_message(seen.append)
    wire.send(StepBegin(1))
    assert seen == [StepBegin(1)]
    assert "ZeroDivisionError" in caplog.text


def test_a_request_is_answered_from_inside_the_listener():
    wire, pending = Wire(), []

    def answer(request):
        pending.append(wire.pending_requests)
        wire.respond(UserAnswer(request_id=request.request_id, answer="yes"))

    wire.on_message(answer)
    assert wire.request(UserQuestion(question="Sure?")).answer == "yes"
    assert (pending, wire.pending_requests) == ([1], 0)


async def test_a_request_is_answered_from_another_thread_in_both_forms():
    wire = Wire()

    def answer_later(request):
        response = ApprovalResponse(request.request_id, approved=True)
        threading.Timer(0.01, wire.respond, [response]).start()

    wire.on_message(answer_later)
    assert (await wire.async_request(ApprovalRequest(timeout=None))).approved
    assert wire.request(ApprovalRequest(timeout=None)).approved


def test_an_unanswered_request_times_out_and_a_late_answer_is_ignored():
    wire, request = Wire(), ApprovalRequest(timeout=0.01)
    with pytest.raises(WireTimeout):
        wire.request(request)
    assert wire.pending_requests == 0
    assert wire.respond(ApprovalResponse(request.request_id, approved=True)) is False


async def test_a_cancelled_request_is_no_longer_pending():
    wire = Wire()
    with anyio.move_on_after(0.01):
        await wire.async_request(UserQuestion(timeout=None))
    assert wire.pending_requests == 0


def test_the_defaults_are_safe():
    assert ApprovalResponse(request_id="1").approved is False
    assert ApprovalRequest().timeout == 30
    assert ApprovalRequest().request_id != ApprovalRequest().request_id


def test_the_event_bus_gets_every_message():
    bus, everything, steps, by_base = EventBus(), [], [], []
    bus.subscribe("*", everything.append)
    bus.subscribe(WireMessage, by_base.append)
    stop = bus.subscribe(StepBegin, steps.append)
    wire = Wire(event_bus=bus)
    wire.send(TurnBegin("t"))
    wire.send(StepBegin(1))
    stop()
    wire.send(StepBegin(2))
    assert everything == by_base == [TurnBegin("t"), StepBegin(1), StepBegin(2)]
    assert steps == [StepBegin(1)]


@pytest.mark.parametrize("error", [SystemExit, asyncio.CancelledError])
def test_nor_does_one_that_exits_or_was_cancelled(error):
    def listen(message):
        raise error

    wire, seen = Wire(), []
    wire.on_message(listen)
    wire.on_message(seen.append)
    wire.send(StepBegin(1))
    assert seen == [StepBegin(1)]


def test_an_async_listener_hears_and_answers():
    wire, seen = Wire(), []

    async def listen(message):
        await asyncio.sleep(0)
        seen.append(type(message))
        if isinstance(message, UserQuestion):
            wire.respond(UserAnswer(message.request_id, "yes"))

    wire.on_message(listen)
    wire.send(StepBegin(1))
    assert wire.request(UserQuestion("Well?")).answer == "yes"
    assert seen == [StepBegin, UserQuestion]
