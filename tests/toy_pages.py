"""Working the viewer's page without a browser."""

import asyncio
from types import SimpleNamespace


def page(session, *events):
    """Let the session catch up with some (what, value), and return its status."""
    for event in events:
        session.panel.events.put((*event, 0))
    session.poll()
    session.step(0)
    while session.colouring.is_fitting:
        session.step(0)
    session.step(0)
    return session.panel.status.content


def use(control, value):
    """Set a control as a browser does."""

    async def report():
        for callback in control._impl.update_cb:
            await callback(SimpleNamespace(client_id=0, target=control))

    control._impl.value = value
    asyncio.run(report())


def choose(session, attribute):
    assert attribute in session.colouring.choice.options
    use(session.colouring.choice, attribute)
    page(session)


def switch(session, label, is_on):
    use(session.panel._switches[label], is_on)
    page(session)
