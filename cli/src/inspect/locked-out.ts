import type { RawNamespace } from '@tenure/deletion';
import { asParagraph, next, type NextStep } from '@tenure/findings';
import { command, quote } from '@tenure/text';

/** What a Terminating namespace's own conditions say holds it. They are all that its locked-out owner can read. */
export function heldBy({ status }: RawNamespace): string {
  const messages = (status?.conditions ?? []).flatMap((each) => (each.status === 'True' ? (each.message ?? []) : []));
  return messages.length > 0 ? `Its conditions say: ${messages.map((each) => quote(each)).join('; ')}.` : '';
}

export interface LockedOut {
  why: string;
  step: NextStep;
}

export const inOneLine = ({ why, step }: LockedOut): string => `${why} ${asParagraph([step])}`;

/** For someone who may neither read nor probe a namespace: why, and what to ask for. */
export function lockedOut(name: string): LockedOut {
  const why = `Namespace ${name} could not be read: you have no rights in it. If it was yours, a deletion has removed its RoleBindings, and it is Terminating or gone.`;
  return { why, step: next.reads('Ask a cluster administrator to run this.', command('tenure', 'explain', name)) };
}
