import type { Repair } from '@tenure/controller';
import { MOST_NAMED } from '@tenure/deletion';
import { ClusterSecrets, EDITED_ANNOTATION, RETURNS_ANNOTATION } from '@tenure/events';
import { someOf } from '@tenure/text';
import type { ListEdit, ListFacts } from './list-edit';
import { troubleFinding, type Trouble } from './list-findings';
import { suspendedFinding } from './suspended-finding';
import { forgottenAfter, withoutRoom, writeSuspensions } from './suspensions';

/** One patch changes the list, the record of removed names, and the edit time by which replicas space their edits. */
export function listRepair(facts: ListFacts, { remove, restore, forget, list }: ListEdit): Repair {
  const { secret, suspensions, healthByName } = facts;
  const returned = [...restore, ...forget];
  const moving = new Set([...returned, ...remove]);
  const kept = suspensions.current.filter(({ name }) => !moving.has(name));
  const onRecord = [...kept.map(({ name }) => name), ...remove];
  const crowdedOut = withoutRoom(secret, onRecord);
  const forgotten = forgottenAfter(suspensions, crowdedOut, [...list, ...onRecord.slice(crowdedOut.length)]);
  const entriesAt = (at: string) => [...kept, ...remove.map((name) => ({ name, at }))].slice(crowdedOut.length);
  // Annotations alone do not make Argo CD rebuild its cache, so they do not count as an edit.
  const editsList = remove.length + restore.length > 0;
  const returns = Number(/^\d{1,9}$/.exec(secret.returns ?? '')?.[0] ?? 0);
  const states = remove.map((name) => [name, healthByName.get(name)?.state as Trouble] as const);
  const id =
    remove.length > 0 ? 'namespace list pruned' : editsList ? 'namespace list restored' : 'suspensions forgotten';
  return {
    finding: (states[0] && troubleFinding(facts, states[0][1])) ?? suspendedFinding(facts),
    otherReasons: [
      ...[...new Set(states.map(([, state]) => state))].flatMap((state) => troubleFinding(facts, state)?.reason ?? []),
      ...(returned.length > 0 ? ['ManagedNamespaceSuspended'] : []),
    ],
    id,
    done: id,
    summary:
      [
        remove.length > 0 && `remove ${someOf(remove, MOST_NAMED)} from its namespace list`,
        restore.length > 0 && `put ${someOf(restore, MOST_NAMED)} back in its namespace list`,
        forget.length > 0 && `forget that Tenure had removed ${someOf(forget)}`,
      ]
        .filter(Boolean)
        .join(', and ') || 'tidy its record of the namespaces that Tenure removed',
    namespaces: [...moving],
    evidence: {
      prune: secret.prune,
      removed: Object.fromEntries(states),
      restored: restore,
      forgotten: [...forget, ...suspensions.expired, ...crowdedOut],
      ...(suspensions.damaged.length > 0 && { unreadable: suspensions.damaged }),
    },
    change: {
      verb: 'patch',
      kind: ClusterSecrets,
      object: facts.asRead ?? secret,
      patch: (now: string) => ({
        metadata: {
          annotations: {
            ...writeSuspensions(secret, entriesAt(now), forgotten),
            ...(editsList && { [EDITED_ANNOTATION]: now }),
            ...(returned.length > 0 && { [RETURNS_ANNOTATION]: String(returns + 1) }),
          },
        },
        ...(editsList && { stringData: { namespaces: list.join(',') } }),
      }),
    },
    // `returns` counts restores. So a second removal of a name counts as contested only if nothing was restored in
    // between.
    undoKey: JSON.stringify([returns, remove, returned]),
  };
}
