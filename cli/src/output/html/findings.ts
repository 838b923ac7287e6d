// The entries of a report, with their filters and their counts by Tenant.
import { describeRef, SEVERITIES, type Severity } from '@tenure/findings';
import { someOf } from '@tenure/text';
import type { Entry } from '../page';
import { chainGraph } from './chain';
import { markup, type Markup, type Part } from './markup';
import { rows } from './rows';

/** In a longer report, the entries start closed, as a list of titles. */
const MOST_OPEN = 20;
const MOST_TENANTS_NAMED = 3;

/** The empty name stands for "no Tenant". */
const tenantsOf = ({ tenants }: Entry): string[] => (tenants.length > 0 ? tenants : ['']);
const tenantLabel = (name: string): string => name || '(no Tenant)';
const countOf = (entries: Entry[], severity: Severity): number =>
  entries.filter((each) => each.severity === severity).length;

/** The Tenant with the most errors is first. */
function byTenant(entries: Entry[]): [string, Entry[]][] {
  const groups = new Map<string, Entry[]>();
  for (const entry of entries)
    for (const name of tenantsOf(entry)) groups.set(name, [...(groups.get(name) ?? []), entry]);
  return [...groups].sort(
    ([aName, a], [bName, b]) =>
      SEVERITIES.map((severity) => countOf(b, severity) - countOf(a, severity)).find(Boolean) ??
      (aName < bName ? -1 : 1),
  );
}

function counts(entries: Entry[], groups: [string, Entry[]][]): Markup {
  const row = (name: string, own: Entry[]): Markup =>
    markup`<tr><th scope="row">${name}</th>${SEVERITIES.map((severity) => {
      const count = countOf(own, severity);
      return markup`<td class="${count > 0 ? severity : 'zero'}">${count}</td>`;
    })}</tr>\n`;
  return markup`<div class="card counts" tabindex="0" role="region" aria-label="Findings by Tenant and severity"><table>
    <thead><tr><th scope="col">Tenant</th>${SEVERITIES.map((each) => markup`<th scope="col">${each}</th>`)}</tr></thead>
    <tbody>${groups.map(([name, own]) => row(tenantLabel(name), own))}</tbody>
    <tfoot>${row('All findings', entries)}</tfoot></table></div>
    ${
      entries.some(({ tenants }) => tenants.length > 1) &&
      markup`<p class="note">A finding that affects several Tenants counts for each of them.</p>`
    }`;
}

/** The script shows the form, and compares each choice with an entry's `data-` attribute of the same name. */
function filters(entries: Entry[], tenantKeys: Map<string, number>): Markup {
  const choice = (name: string, label: string, options: (readonly [string | number, string])[]): Markup =>
    markup`<div><label for="${name}">${label}</label><select id="${name}"><option value="">All</option>${options.map(
      ([value, text]) => markup`<option value="${value}">${text}</option>`,
    )}</select></div>`;
  const found = (values: readonly string[]): [string, string][] => [...new Set(values)].map((each) => [each, each]);
  const tenants = [...tenantKeys].map(([name, key]) => [key, tenantLabel(name)] as const);
  return markup`<form id="filters" role="search" autocomplete="off" hidden>
    <div class="wide"><label for="text">Search</label><input id="text" type="search" placeholder="Any text in a finding"></div>
    ${choice('severity', 'Severity', found(entries.map(({ severity }) => severity)))}
    ${choice('tenant', 'Tenant', tenants)}
    <div class="wide">${choice('reason', 'Reason', found(entries.map(({ reason }) => reason).sort()))}</div></form>`;
}

function entryCard(entry: Entry, tenantKeys: Map<string, number>, open: boolean): Markup {
  const { severity, reason, title, object, tenants, age, chain, evidence, steps, alike } = entry;
  const keys = tenantsOf(entry).map((name) => tenantKeys.get(name));
  const tags = [
    reason,
    tenants.length > 0 && `${tenants.length > 1 ? 'Tenants' : 'Tenant'} ${someOf(tenants, MOST_TENANTS_NAMED)}`,
    age !== undefined && `for ${age}`,
    alike > 0 && `${alike} more like it`,
  ];
  // A title may shorten a long name, and the summary names only a few Tenants.
  const omitted = [
    ...(chain.length > 0 || title.includes(object.name) ? [] : [{ label: 'object', text: describeRef(object) }]),
    ...(tenants.length > MOST_TENANTS_NAMED ? [{ label: 'Tenants', text: tenants.join(', ') }] : []),
  ];
  return markup`<details class="card entry ${severity}" data-severity="${severity}" data-tenant="${keys.join(' ')}" data-reason="${reason}"${open && ' open'}>
    <summary><span class="badge">${severity}</span> <h3>${title}</h3>
    <span class="tags">${tags.map((tag) => tag !== false && markup`<span>${tag}</span> `)}</span></summary>
    <div class="body">${chain.length > 0 && chainGraph(chain, describeRef(object))}${rows([...omitted, ...evidence], steps)}</div></details>\n`;
}

export function findingsSection(entries: Entry[]): Part {
  if (entries.length === 0) return false;
  const groups = byTenant(entries);
  const names = groups.map(([name]) => name).sort();
  const tenantKeys = new Map(names.map((name, at) => [name, at]));
  const isShort = entries.length <= MOST_OPEN;
  return markup`<section class="findings" aria-label="Findings">
    <div class="side">${counts(entries, groups)}${filters(entries, tenantKeys)}</div>
    <div class="${isShort ? 'list' : 'list long'}">
    <div class="bar"><h2>Findings</h2> <span id="shown" role="status">${entries.length} of ${entries.length} shown</span>
    <span id="tools" hidden><button type="reset" form="filters">Clear filters</button>
    <button id="expand" type="button">Expand all</button> <button id="collapse" type="button">Collapse all</button></span></div>
    ${entries.map((each) => entryCard(each, tenantKeys, isShort))}
    <p id="no-match" class="card" hidden>No finding matches these filters.</p></div></section>`;
}
