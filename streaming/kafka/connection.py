"""TLS and SASL for both client libraries, and why a connection fails."""

import asyncio
import os
import ssl
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ...schemas.errors import BrokerError, SettingsError
from ...schemas.settings.kafka import KafkaSettings

PROBE_SECONDS = 3
LOGIN = ("HUSTINGS_KAFKA_USERNAME", "HUSTINGS_KAFKA_PASSWORD")


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    """Options that kafka-python and aiokafka spell alike. They hold the password."""
    if not settings.servers:
        raise SettingsError("No broker is named. Give --kafka HOST:PORT, or set kafka.servers.")
    return {"bootstrap_servers": list(settings.servers), **_security(settings)}


def _security(settings: KafkaSettings) -> dict[str, Any]:
    transport = "SSL" if settings.encrypted else "PLAINTEXT"
    options: dict[str, Any] = {"client_id": "hustings", "security_protocol": transport}
    if settings.encrypted:
        options["ssl_context"] = _tls_context(settings)
    if settings.sasl_mechanism:
        username, password = map(os.environ.get, LOGIN)
        if not username or not password:
            raise SettingsError(
                f"kafka.sasl_mechanism needs a login. Set {' and '.join(LOGIN)} in the environment."
            )
        options |= {
            "security_protocol": f"SASL_{transport}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": username,
            "sasl_plain_password": password,
        }
    return options


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    remedy = "kafka.ca_file"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            remedy = "kafka.cert_file, kafka.key_file and HUSTINGS_KAFKA_KEY_PASSWORD"
            password = os.environ.get("HUSTINGS_KAFKA_KEY_PASSWORD", "")
            context.load_cert_chain(settings.cert_file, settings.key_file, password)
    except OSError as error:
        cause = "it is not PEM, or is locked" if isinstance(error, ssl.SSLError) else error.strerror
        raise SettingsError(f"Cannot load a TLS file: {cause}. Check {remedy}.") from None
    return context


def unreachable(settings: KafkaSettings) -> BrokerError:
    """The clients only say that they timed out, so try one connection to learn why."""
    with ThreadPoolExecutor(1) as pool:  # the caller may have an event loop of its own
        cause = pool.submit(asyncio.run, _probe(settings)).result()
    return BrokerError(f"Cannot reach Kafka at {', '.join(settings.servers)}: {cause}.")


async def _probe(settings: KafkaSettings) -> str:
    from aiokafka import conn, errors

    host, _, port = settings.servers[0].rpartition(":")
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            connection = await conn.create_conn(host.strip("[]"), int(port), **_security(settings))
        connection.close()
    except ssl.SSLCertVerificationError as error:
        return f"its certificate is not trusted ({error.verify_message}). Check kafka.ca_file"
    except errors.SaslAuthenticationFailed:
        return f"it refused the login. Check {' and '.join(LOGIN)}"
    except (errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError):
        return f"it does not offer {settings.sasl_mechanism}. Check kafka.sasl_mechanism"
    except ConnectionRefusedError:
        return "nothing is listening there. Start the broker, or check the address"
    except (ssl.SSLError, ConnectionError, errors.KafkaError):
        pass
    except OSError as error:
        return f"{error.strerror or 'no answer'}. Check the address, and kafka.tls"
    return (
        "it does not answer as expected. Check kafka.tls, kafka.sasl_mechanism, kafka.cert_file "
        "and the addresses that the brokers advertise"
    )
