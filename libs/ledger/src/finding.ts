import { LEFT_BEHIND, stepToDelete } from '@tenure/controller';
import { describeRef, detail, fact, findingsFor, next, type Finding } from '@tenure/findings';
import { command, someOf } from '@tenure/text';
import type { LedgerEntry } from './entry';

export const LEDGER_REASONS = { [LEFT_BEHIND]: 'warning' } as const;
const finding = findingsFor(LEDGER_REASONS);

/** What an entry says is left: `bucket uploads`. */
export function whatIsLeft({ things, object, resource }: LedgerEntry): string {
  if (things.length > 0) return someOf(things, 5);
  return object.kind === 'Namespace' ? `what its ${resource} stood for` : 'what it stood for';
}

/** A namespace that stood in for unread objects may itself still be there. */
export const whatWent = ({ object, resource }: LedgerEntry): string =>
  object.kind === 'Namespace' && resource !== 'namespaces'
    ? `An object in ${describeRef(object)}`
    : describeRef(object);

export const dismissCommand = ({ object: { kind, name, namespace } }: LedgerEntry): string =>
  command('tenure', 'dismiss', `${kind}/${name}`, ...(namespace === undefined ? [] : ['-n', namespace]));

/**
 * The finding for the open entries of one object. There are several if objects of that name leaked more than once.
 * Keeping the thing comes first, because the object may have been forced in order to spare it.
 */
export function findingOf(entries: [LedgerEntry, ...LedgerEntry[]]): Finding {
  const [latest = entries[0], ...earlier] = entries.toSorted((a, b) => b.goneAt.localeCompare(a.goneAt));
  const { object, namespace, remedy, state } = latest;
  const verb = state === 'confirmed' ? 'is' : 'may be';
  const left = finding(LEFT_BEHIND, object, {
    title: `${whatWent(latest)} is gone, but ${whatIsLeft(latest)} ${verb} left`,
    began: latest.goneAt,
    namespaces: namespace !== undefined && !object.namespace && object.kind !== 'Namespace' ? [namespace] : undefined,
    evidence: [
      latest.things.length > 0 && fact('left', `This ${verb} left: ${whatIsLeft(latest)}.`),
      fact('why', latest.why),
      detail('finalizer', `The finalizer was ${latest.finalizer}.`),
      earlier.length > 0 &&
        fact('also', `The ledger has more entries of this name: ${someOf([...new Set(earlier.map(whatIsLeft))], 5)}.`),
    ],
    steps: [
      !remedy && next.reads('Look for it in its cloud or on its server. Tenure has not looked there.'),
      next.leaves('If it is gone, or you want to keep it, close this finding.', dismissCommand(latest)),
      remedy && stepToDelete(remedy),
    ],
  });
  return { ...left, ...(latest.tenant !== undefined && { tenant: latest.tenant }) };
}
