"""Decides which network addresses a download may connect to."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Collection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from aura.schema.errors import Refused

Resolver = Callable[[str], Awaitable[list[str]]]

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Before 3.11.10 and 3.12.4, Python counts most of this block as global.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def is_public(written: str) -> bool:
    address = ip_address(written)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        return address.is_global and address in _GLOBAL_UNICAST
    return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def vetted(host: str, port: int, allowed: Collection[str], resolver: Resolver) -> list[str]:
    """Return the addresses to connect to. The caller must use these, and not the name again."""
    try:
        addresses = [str(ip_address(host))]
    except ValueError:
        addresses = await resolver(host)
    names = {host, f"[{host}]", authority(host, port)}
    private = [address for address in addresses if not is_public(address)]
    if private and names.isdisjoint(name.strip().lower() for name in allowed):
        raise Refused(
            "private_address",
            f"{host} is at {private[0]}, which is not a public address. The person can allow it "
            f"by adding {authority(host, port)} to `aura config sources.allowed_hosts`.",
        )
    return addresses
