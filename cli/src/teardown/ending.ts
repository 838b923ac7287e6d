import type { Selection, Spared } from '@tenure/deletion';
import type { NamespaceTeardown } from './namespace-teardown';
import { EXIT_CODES } from './outcome';
import type { TenantTeardown } from './tenant-teardown';

/** How one run of the command ended. */
export interface Ending {
  teardowns: NamespaceTeardown[];
  /** The namespaces that were left alone, of those that a pattern or a Tenant led to. */
  spared?: Spared[];
  tenant?: TenantTeardown;
  /** For `--match` and `--sweep`. */
  pattern?: {
    selection: Selection;
    /** The namespaces that it chose. */
    matched: string[];
    /** Why nothing was deleted, if the whole run was refused. */
    refusal?: string | undefined;
    /** What a sweep could not do, such as give notice. */
    failure?: string | undefined;
    /** What else the verdict must say, such as that a sweep only reports. */
    note?: string | undefined;
    /** What to change to lift a refusal. */
    limit: string;
  };
}

export function exitCodeOf({ teardowns, tenant, pattern }: Ending): number {
  const codes = [...teardowns, ...(tenant ? [tenant] : [])].map(({ outcome = 'Failed' }) => EXIT_CODES[outcome]);
  return Math.max(pattern?.failure ? EXIT_CODES.Failed : 0, pattern?.refusal ? EXIT_CODES.Refused : 0, ...codes);
}
