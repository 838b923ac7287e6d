// What the command line asks for. Anything that could select more than was meant is an error.
import { NAME_PATTERN, PATTERN_RULE, USUAL_MAX, type Allowances, type Selection } from '@tenure/deletion';
import { UsageError } from '@tenure/errors';
import { isNamespaceName } from '@tenure/kube';
import { command, parseDuration } from '@tenure/text';
import type { ClusterOptions, FormatOptions, InstallationChoice } from '../options';

export interface TeardownOptions extends ClusterOptions, InstallationChoice, FormatOptions, Allowances {
  dryRun?: boolean;
  yes?: boolean;
  timeout?: string;
  keepNamespace?: boolean;
  match?: string[];
  olderThan?: string;
  selector?: string[];
  max?: number;
  sweep?: string;
}

export type Request =
  | { by: 'name'; names: string[] }
  | { by: 'pattern'; selection: Selection }
  | { by: 'tenant'; name: string }
  | { by: 'sweep'; name: string };

const FLAGS = {
  match: '--match',
  olderThan: '--older-than',
  selector: '--selector',
  max: '--max',
  keepNamespace: '--keep-namespace',
  allowBreakage: '--allow-breakage',
  allowUnchecked: '--allow-unchecked',
  timeout: '--timeout',
} as const;
type Flag = keyof typeof FLAGS;

function forbid(options: TeardownOptions, flags: Flag[], why: string): void {
  const given = flags.find((each) => options[each] !== undefined);
  if (given) throw new UsageError(`${FLAGS[given]} ${why}`);
}

export function durationOf(flag: string, text: string, examples: string): number {
  const ms = parseDuration(text);
  if (!ms) throw new UsageError(`${flag} must be a duration above 0 with a unit, such as ${examples}`);
  return ms;
}

function selectionOf([match = '', ...more]: string[], options: TeardownOptions): Selection {
  const { olderThan, selector, max = USUAL_MAX, tenant } = options;
  if (more.length > 0) throw new UsageError('--match may be given only once');
  if (!NAME_PATTERN.test(match)) throw new UsageError(`--match ${PATTERN_RULE} (it is ${JSON.stringify(match)})`);
  // An empty selector matches everything, and is what an unset variable in a script gives.
  if (selector?.some((each) => each.trim() === '')) throw new UsageError('--selector is empty');
  if (tenant)
    throw new UsageError(
      '--tenant narrows only the findings that are shown. To narrow --match, use -l capsule.clastix.io/tenant=NAME',
    );
  return {
    ...{ match, max, selector: selector?.join(',') },
    olderThan: olderThan === undefined ? undefined : durationOf('--older-than', olderThan, '7d or 12h'),
  };
}

export function requestOf(names: string[], options: TeardownOptions): Request {
  const { sweep, match } = options;
  if (names.length > 0 && (sweep !== undefined || match))
    throw new UsageError(
      `give names or ${match ? '--match' : '--sweep'}, not both. Quote a pattern, so that the shell leaves it alone`,
    );
  if (sweep !== undefined) {
    forbid(options, Object.keys(FLAGS) as Flag[], 'cannot be used with --sweep, which follows its settings alone');
    if (!options.yes && !options.dryRun) throw new UsageError('a sweep asks no question, so pass --yes or --dry-run');
    return { by: 'sweep', name: sweep };
  }
  if (match) return { by: 'pattern', selection: selectionOf(match, options) };
  forbid(
    options,
    ['selector', 'olderThan', 'max'],
    "only narrows what --match chooses, so add one, such as --match 'pr-*'",
  );
  if (names.length === 0) throw new UsageError('name a namespace or tenant/NAME, or pass --match');

  const [tenant] = names.flatMap((each) => /^(?:tenants?|tnt)\/(.*)$/is.exec(each)?.[1] ?? []);
  if (tenant !== undefined) {
    if (names.length > 1) throw new UsageError('a Tenant must be the only name in its command');
    if (!/^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/.test(tenant))
      throw new UsageError(`"${tenant}" is not a Tenant's name`);
    forbid(options, ['keepNamespace'], 'cannot be used with a Tenant, whose deletion deletes its namespaces');
    return { by: 'tenant', name: tenant };
  }
  const bad = names.find((name) => !isNamespaceName(name));
  if (bad === undefined) return { by: 'name', names };
  const hint = bad.includes('*')
    ? `for a pattern, use ${command('--match', bad)}`
    : 'use lower-case letters, digits and "-"';
  throw new UsageError(`"${bad}" is not a namespace name: ${hint}`);
}
