"""The adapters' conformance suite, for an adapter and a fake platform that are programs in any language."""
