"""Superset's settings in the Compose profile."""

TALISMAN_CONFIG = {
    # Superset's default policy also lets pages fetch a usage pixel, fonts and maps from other hosts.
    "content_security_policy": {
        "base-uri": ["'self'"],
        "object-src": "'none'",
        "default-src": ["'self'"],
        "img-src": ["'self'", "blob:", "data:"],
        "worker-src": ["'self'", "blob:"],
        "style-src": ["'self'", "'unsafe-inline'"],
        "script-src": ["'self'", "'strict-dynamic'"],
    },
    "content_security_policy_nonce_in": ["script-src"],
    "force_https": False,
    "session_cookie_secure": False,
}
