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
# Proxies such as Clash and Surge answer every name with a made-up address from this block.
_FAKE_ADDRESSES = ip_network("198.18.0.0/15")
_KNOWN_PUBLIC_NAME = "example.com"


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


def _fake(addresses: list[str]) -> list[str]:
    return [address for address in addresses if ip_address(address) in _FAKE_ADDRESSES]


async def _is_proxied(host: str, addresses: list[str], resolver: Resolver) -> bool:
    """Tell a fake-IP proxy from a network that really uses the block, by a known name."""
    if host in addresses or "." not in host.rstrip(".") or not _fake(addresses):
        return False
    try:
        return bool(_fake(await resolver(_KNOWN_PUBLIC_NAME)))
    except OSError:
        return False


async def vetted(
    host: str, port: int, allowed: Collection[str], resolver: Resolver, *, has_tls: bool
) -> list[str]:
    """Return the addresses to connect to. The caller must use these, and not the name again."""
    try:
        addresses = [str(ip_address(host))]
    except ValueError:
        addresses = await resolver(host)
    names = {host, f"[{host}]", authority(host, port)}
    private = [address for address in addresses if not is_public(address)]
    if not private or not names.isdisjoint(name.strip().lower() for name in allowed):
        return addresses
    cause = f"{host} is at {private[0]}, which is not a public address."
    if await _is_proxied(host, addresses, resolver):
        # The proxy chooses the real address, so only a certificate shows who answers there.
        if has_tls:
            return _fake(addresses)
        cause = f"A proxy hides the address of {host}, so Aura fetches it only over https."
    raise Refused(
        "private_address",
        f"{cause} The person can allow it by adding {authority(host, port)} to "
        "`aura config sources.allowed_hosts`.",
    )
