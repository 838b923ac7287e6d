import type { Check } from '@tenure/controller';
import { lockedOutFinding, type RawNamespace } from '@tenure/deletion';
import type { Lookup } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { probeNamespace } from '@tenure/kube';
import type { Connection } from '../connect';

/**
 * Probes the namespace that a command was asked about, if the survey could not read it. That is how a Tenant's owner sees
 * their own Terminating namespace. `onProbe` gets the answer.
 */
export const ownNamespace =
  ({ client, config }: Connection, onProbe?: (probe: Lookup<RawNamespace>) => void): Check =>
  async (context) => {
    const { namespace: name, explaining } = context.focus;
    if (name === undefined || context.get(Namespaces, { name }).state !== 'unknown') return {};
    const probe = await probeNamespace(client, name);
    onProbe?.(probe);
    if (probe.state === 'unknown') return { unchecked: [{ what: `namespace ${name}`, why: probe.error.message }] };
    const since = probe.state === 'found' ? probe.value.metadata.deletionTimestamp : undefined;
    if (probe.state !== 'found' || since === undefined) return {};
    const isOverdue = Math.max(0, context.now() - Date.parse(since)) >= config.stuckAfter;
    return isOverdue || explaining ? { findings: [lockedOutFinding(probe.value, isOverdue)] } : {};
  };
