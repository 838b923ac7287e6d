import { fact, isSilenced, objectId, withEvidence, withSeverity, type Finding } from '@tenure/findings';
import { findingOf, type LedgerEntry } from '@tenure/ledger';
import { groupsOf } from '../output/similar';
import type { Config } from '../registry';

/**
 * One finding for each object, as the settings want it. `createdAt` is that of a namespace that exists. What an earlier
 * namespace of its name leaked is only `info`, so that it fails no script that asks about the present one.
 */
export function leakFindings(
  open: LedgerEntry[],
  { silence, severities }: Pick<Config, 'silence' | 'severities'>,
  createdAt?: string,
): Finding[] {
  return groupsOf(open, ({ object }) => objectId(object)).flatMap((entries) => {
    const finding = withSeverity(findingOf(entries), severities);
    if (isSilenced(finding, silence)) return [];
    if (createdAt === undefined || entries.some(({ goneAt }) => Date.parse(goneAt) >= Date.parse(createdAt)))
      return finding;
    const earlier = fact('from', 'It comes from an earlier namespace of the same name.');
    return { ...withEvidence(finding, earlier), severity: 'info', state: 'from an earlier namespace' };
  });
}
