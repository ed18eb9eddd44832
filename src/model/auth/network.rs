//! Classification of IP addresses, host names and URLs as public, loopback or secure.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

/// The special-purpose ranges of IPv4, and those inside IPv6's global range.
const NOT_PUBLIC: [&str; 19] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.88.99.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "224.0.0.0/3",
    "2001::/23",
    "2001:db8::/32",
    "2002::/16",
    "3fff::/20",
    // Azure's host agent has an address that looks public.
    "168.63.129.16/32",
];

pub fn is_public(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let is_in = |range: &str| range.parse::<IpNet>().is_ok_and(|range| range.contains(&address));
    (address.is_ipv4() || is_in("2000::/3")) && !NOT_PUBLIC.into_iter().any(is_in)
}

/// Whether a host's name is of the kind that the whole internet can look up.
pub fn is_public_name(name: &str) -> bool {
    let name = name.trim_end_matches('.');
    name.contains('.')
        && ![".localhost", ".local", ".internal"]
            .iter()
            .any(|end| name.ends_with(end))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether traffic to this URL is safe from being read or changed in transit: it is https, or http on loopback.
pub fn is_protected(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_global_addresses_are_public() {
        let private = "0.0.0.0 10.1.2.3 100.100.1.1 127.0.0.2 169.254.1.1 172.31.0.1 192.168.1.1 198.19.0.1 224.0.0.1 \
                       255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 fd00::1 fe80::1 ff02::1";
        for (addresses, public) in [
            (private, false),
            ("172.32.0.1 100.128.0.1 ::ffff:11.0.0.1 2600::1", true),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(is_public(address.parse().unwrap()), public, "{address}");
            }
        }
    }
}
