import { lookUp, TenureError } from '@tenure/errors';
import type { Identity } from '@tenure/events';
import { keyOf, type KubeReader } from '@tenure/kube';
import type { Repair } from './repair/repair';

const REPAIRS_PER_CHECK = 16;
const DECISIVE = ['uid', 'generation', 'ignored', 'deletedAt'] as const;

type Owner = Identity & { generation?: number | undefined };

/** Whether two versions of an owner ask for the same repairs. A change of its status or labels does not count. */
export const asksTheSame = (one: Owner, other: Owner): boolean =>
  DECISIVE.every((field) => one[field] === other[field]);

/**
 * One reconcile may make thousands of repairs on the word of one owner, such as a Tenant, and no write can be made to
 * depend on that. So the owner is read live again after every few repairs. Lasts for one reconcile.
 */
export class OwnerChecks {
  /** Why no more repairs may be made, once that is so. */
  error: TenureError | undefined;
  private readonly owners = new Map<string, { repairs: number; check?: Promise<void> }>();

  constructor(private readonly api: KubeReader) {}

  /** Whether the repair may still be made. The first few rest on the read that the reconciler made itself. */
  async allow({ owner, ownerKind }: Repair): Promise<boolean> {
    if (!owner || !ownerKind) return true;
    const state = this.owners.get(owner.uid) ?? { repairs: 0 };
    this.owners.set(owner.uid, state);
    if (!this.error && state.repairs > 0 && state.repairs % REPAIRS_PER_CHECK === 0) {
      const read = this.api.get(ownerKind, owner, { metadataOnly: ownerKind.metadataOnly });
      state.check = lookUp(read.then((raw) => ownerKind.project(raw))).then((live) => {
        if (live.state === 'found' && asksTheSame(live.value, owner)) return;
        const changed = `${ownerKind.kind} ${keyOf(owner)} changed while its repairs were being made`;
        this.error ??= live.state === 'unknown' ? live.error : new TenureError('Conflict', 'Conflict', changed);
      });
    }
    state.repairs++;
    await state.check;
    return !this.error;
  }
}
