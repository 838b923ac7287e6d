import { hash } from 'node:crypto';
import { didYouMean } from '@tenure/config';
import { isRefusedList } from '@tenure/controller';
import { UsageError } from '@tenure/errors';
import {
  accountOfStored,
  findingId,
  SEVERITIES,
  type Cause,
  type Finding,
  type NextStep,
  type Report,
  type Unchecked,
} from '@tenure/findings';
import { isNamespaceName } from '@tenure/kube';
import { counted, sentences, someOf } from '@tenure/text';
import type { SettingsFrom } from '../connect';
import type { ClusterOptions, FormatOptions } from '../options';
import { registry } from '../registry';
import { entriesOf } from './entries';
import type { Entry, Page } from './page';
import { sameClusterNote } from './same-cluster';

/** Up to this many kinds that may not be listed get a line each. */
const MOST_REFUSALS = 3;

export type Heading = Pick<Page, 'command' | 'cluster' | 'generatedAt'> & { settingsFrom?: SettingsFrom | undefined };
type Choices = Partial<Omit<FormatOptions, 'reason'>> & ClusterOptions & { reason?: string[] | undefined };

export const headingOf = (commandName: string, cluster: string, settingsFrom?: SettingsFrom): Heading => ({
  command: `tenure ${commandName}`,
  cluster,
  generatedAt: new Date().toISOString(),
  settingsFrom,
});

export const describeSettings = ({ installation, keys }: SettingsFrom): string =>
  `Applied the settings of installation ${installation}: ${keys.join(', ')}.`;

export const emptyPage = (heading: Heading): Page => ({
  ...heading,
  verdict: '',
  plans: [],
  entries: [],
  unchecked: [],
  closing: [],
});

/** Throws for an empty Tenant or an unknown reason, which would otherwise look like a cluster with nothing wrong. */
export function checkFilters({ tenant, reason }: Choices): void {
  if (tenant?.includes('')) throw new UsageError('--tenant has an empty name');
  const unknown = reason?.find((each) => !registry.reasons.includes(each));
  if (unknown !== undefined)
    throw new UsageError(`there is no reason "${unknown}"; ${didYouMean(unknown, registry.reasons)}`);
}

export function checkNamespace(namespace: string | undefined): void {
  if (namespace !== undefined && !isNamespaceName(namespace))
    throw new UsageError(`"${namespace}" is not a namespace name: use lower-case letters, digits and "-"`);
}

const andCauses = (each: Cause): Cause[] => [each, ...(each.causes ?? []).flatMap(andCauses)];

/** Takes out the steps for a group of causes if they are among `remedies`. */
function withoutGroupSteps<T extends Cause>(each: T, remedies: Set<string>): T {
  const copy = {
    ...each,
    ...(each.causes && { causes: each.causes.map((cause) => withoutGroupSteps(cause, remedies)) }),
  };
  if (remedies.has(copy.groupRemedy ?? '')) {
    delete copy.groupSteps;
    delete copy.groupRemedy;
  }
  return copy;
}

const withAccount = <T extends Cause>(each: T): T => ({
  ...each,
  ...(each.title === undefined && accountOfStored(each)),
  ...(each.causes && { causes: each.causes.map(withAccount) }),
});

/** A finding as JSON output has it. Its `id` is the same in every report for as long as the finding is open. */
export const findingAsJson = (each: Finding): object => ({
  id: hash('sha256', findingId(each)).slice(0, 16),
  ...withAccount(each),
  tenant: each.tenant ?? null,
});

export function inBrief(unchecked: Unchecked[], verbose: boolean): Unchecked[] {
  const refused = unchecked.filter(isRefusedList).map(({ what }) => what);
  if (verbose || refused.length <= MOST_REFUSALS) return unchecked;
  const summary = {
    what: `${refused.length} lists (${someOf(refused, MOST_REFUSALS)})`,
    why: 'forbidden; --verbose names each missing right',
  };
  return [summary, ...unchecked.filter((each) => !isRefusedList(each))];
}

function tally(entries: Entry[]): string {
  const counts = SEVERITIES.flatMap((severity) => {
    const count = entries.filter((each) => each.severity === severity).length;
    return count === 0 ? [] : severity === 'info' ? `${count} info` : counted(count, severity);
  });
  return `${counted(entries.length, 'open finding')}: ${counts.join(', ')}.`;
}

interface Framing {
  /** The first sentence of the verdict. */
  opening?: string;
  /** The verdict if there is no finding, and everything was checked. */
  allWell?: string | undefined;
  closing?: NextStep[];
}

/** A report as `--tenant` and `--reason` narrow it. */
export class Shown implements Report {
  readonly findings: Finding[];
  readonly unchecked: Unchecked[];
  /** Says how many findings the filters hide, if they hide any. */
  readonly filterNote: string | false;

  /** `inScope` is a command's own choice of findings, such as those of one namespace. */
  constructor(
    { findings, unchecked }: Report,
    private readonly choices: Choices,
    inScope: (finding: Finding) => boolean = () => true,
  ) {
    const { tenant, reason } = choices;
    const matches = (each: Finding): boolean =>
      inScope(each) &&
      (tenant?.includes(each.tenant ?? '') ?? true) &&
      (reason === undefined || andCauses(each).some((cause) => reason.includes(cause.reason)));
    const hidden = findings.filter((each) => !matches(each));
    // A command for a whole group would also change the objects that the filter hides, such as another Tenant's.
    const tooWide = new Set(hidden.flatMap(andCauses).flatMap(({ groupRemedy }) => groupRemedy ?? []));
    this.findings = findings.filter(matches).map((each) => withAccount(withoutGroupSteps(each, tooWide)));
    this.unchecked = unchecked;
    const filtered = hidden.filter(inScope).length;
    this.filterNote = filtered > 0 && `The filter hides ${counted(filtered, 'finding')}.`;
  }

  asJson({ cluster, generatedAt, settingsFrom }: Heading): object {
    return {
      cluster,
      generatedAt,
      settingsFrom,
      findings: this.findings.map(findingAsJson),
      unchecked: this.unchecked,
    };
  }

  asPage(heading: Heading, { opening, allWell = 'No findings.', closing = [] }: Framing = {}): Page {
    const { filterNote, unchecked, choices } = this;
    const { verbose = false, reason } = choices;
    const entries = entriesOf(this.findings, { verbose, reasons: reason, now: Date.parse(heading.generatedAt) });
    const nothing = filterNote
      ? 'No findings match.'
      : unchecked.length > 0
        ? 'No findings in what was checked.'
        : allWell;
    const hasCommands = entries.some(({ steps }) => steps.some(({ command }) => command));
    return {
      ...heading,
      verdict: sentences(
        opening,
        entries.length > 0 ? tally(entries) : nothing,
        filterNote,
        heading.settingsFrom && describeSettings(heading.settingsFrom),
      ),
      plans: [],
      entries,
      unchecked: inBrief(unchecked, verbose),
      closing: [...(hasCommands ? sameClusterNote(choices) : []), ...closing],
    };
  }
}
