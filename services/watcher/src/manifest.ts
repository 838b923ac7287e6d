import { Definitions, Namespaces } from '@tenure/events';
import { findingsFor } from '@tenure/findings';
import { defineManifest } from '@tenure/manifest';

/** Lists and watches the kinds that the other services read, and publishes their changes. */
export const manifest = defineManifest({
  name: 'watcher',
  reconciles: false,
  settings: {},
  reasons: { WatchScopeUnavailable: 'warning' },
  // Events of these kinds tell the watcher when another kind, or a namespace, can be watched.
  kinds: () => [Definitions, Namespaces],
});

export const finding = findingsFor(manifest.reasons);
