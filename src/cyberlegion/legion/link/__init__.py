"""Many machines: each keeps its own hub, and a link stores and forwards mail and rosters through
NATS JetStream."""
