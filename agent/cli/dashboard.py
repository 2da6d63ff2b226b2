"""`fcwatch dashboard`: a live page and Prometheus metrics."""

import errno
import socket
import ssl

import click
from aiohttp import web

from agent.console.fleet import Fleet
from agent.console.follow import follow
from agent.dashboard.guard import Guard, is_loopback
from agent.dashboard.server import application
from agent.dashboard.view import View
from fcwatch.broker import Broker, broker_options, read_password
from fcwatch.errors import InputError, OperationError
from fcwatch.stopping import run_until_stopped

PASSWORD_VARIABLE = "FCWATCH_DASHBOARD_PASSWORD"


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 takes any.")
@click.option("--bind", metavar="ADDRESS", default="127.0.0.1", show_default=True, help="Where to listen.")
@click.option("--allow-host", "names", metavar="NAME", multiple=True, help="Another name for the page.")
@click.option(
    "--page-password-file", metavar="FILE", help=f"Holds the page's password; or set {PASSWORD_VARIABLE}."
)
@click.option("--https", metavar="FILE", help="Serve HTTPS with the certificate and key in this PEM file.")
@broker_options
def dashboard(
    broker: Broker,
    port: int,
    bind: str,
    names: tuple[str, ...],
    page_password_file: str | None,
    https: str | None,
) -> None:
    """Serve a live page of every unit on a broker, and Prometheus metrics at /metrics.

    Any address but loopback needs a password.
    """
    password = read_password(page_password_file, PASSWORD_VARIABLE)
    # A name for a loopback address means a proxy, which opens the page to others just the same.
    if password is None and not all(map(is_loopback, (bind, *names))):
        raise InputError(
            "beyond loopback, anyone could shelve alarms: "
            f"give a password with --page-password-file or {PASSWORD_VARIABLE}"
        )
    if not is_loopback(bind):
        names += (socket.gethostname(), f"{socket.gethostname()}.local")
    broker.check_credentials()  # before listening
    guard = Guard((bind, *names), password)
    run_until_stopped(_serve(broker, guard, bind, port, _tls_context(https) if https else None))


def _tls_context(file: str) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(file, password="")
    except OSError as error:
        raise InputError(f"{file}: not a PEM certificate with its plain key ({error.strerror})") from None
    return context


async def _serve(broker: Broker, guard: Guard, bind: str, port: int, tls: ssl.SSLContext | None) -> None:
    view = View(Fleet(broker.topics))
    runner = web.AppRunner(application(broker, view, guard), access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, bind, port, ssl_context=tls).start()
        except (OSError, UnicodeError) as error:
            if getattr(error, "errno", None) == errno.EADDRINUSE:
                raise OperationError(f"port {port} is in use; choose another with --port") from None
            raise InputError(f"cannot listen on {bind}, port {port}: {error}") from None
        host, port = runner.addresses[0][:2]
        host = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        click.echo(f"Dashboard at {'https' if tls else 'http'}://{host}:{port}/")
        await follow(broker, view.fleet, view.announce, diagnoses=True)
    finally:
        await runner.cleanup()
