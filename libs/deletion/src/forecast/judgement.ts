// The two uses of a forecast. `explain` shows `findingsOf` it, and `teardown` stops at its `objections`.
import {
  describeRef,
  fact,
  next,
  objectId,
  present,
  safestFirst,
  uniqueBy,
  type Finding,
  type LabelledFact,
  type NextStep,
} from '@tenure/findings';
import { groupBy } from '../read/group-by';
import { finding } from '../settings';
import type { Forecast, Risk } from './types';

const MOST_SAID = 5;

export interface Allowances {
  allowBreakage?: boolean | undefined;
  allowUnchecked?: boolean | undefined;
  strict?: boolean | undefined;
}

/** Why a namespace is not torn down, and what to do about it. There is no reason if it may be. */
export interface Objections {
  reasons: LabelledFact[];
  remedies: NextStep[];
}

export const describeRisk = ({ object, message }: Risk): string => `${describeRef(object)}: ${message}`;

/** What to know before a teardown. Objects that may hang for one reason are given by the first of them. */
export const warningsOf = ({ hangs, cautions }: Forecast): Risk[] =>
  uniqueBy([...hangs.filter(({ when }) => when === 'may'), ...cautions], ({ message }) => message);

export function objections(forecast: Forecast, { allowBreakage, allowUnchecked, strict }: Allowances): Objections {
  const { refusals, hangs, breaks, unverified, unchecked } = forecast;
  const groups = [
    { label: 'why', risks: refusals },
    { label: 'would hang', risks: hangs.filter(({ when }) => when === 'always') },
    {
      label: 'would break',
      risks: allowBreakage ? [] : breaks,
      override: next.destroys('To accept that breakage, add --allow-breakage.'),
    },
    {
      label: 'unchecked',
      risks: allowUnchecked ? [] : unverified,
      override: next.leaves('To accept the risk of a leak, add --allow-unchecked.'),
    },
  ].filter(({ risks }) => risks.length > 0);
  return {
    reasons: present([
      ...groups.flatMap(({ label, risks }) => [
        ...risks.slice(0, MOST_SAID).map((risk) => fact(label, describeRisk(risk))),
        risks.length > MOST_SAID && fact(label, `The same holds for ${risks.length - MOST_SAID} more.`),
      ]),
      strict && unchecked.length > 0 && fact('unchecked', 'Not everything could be checked, and --strict was given.'),
    ]),
    remedies: safestFirst(groups.flatMap(({ risks, override }) => [...(risks[0]?.steps ?? []), override])),
  };
}

/** An object has one finding of a reason, so its risks are joined under the worst, whose title and steps are kept. */
export function findingsOf(forecast: Forecast, namespace: string): Finding[] {
  const listed = (risks: Risk[], label: string, title: (name: string, risk: Risk) => string) =>
    risks.map((risk) => ({
      ...risk,
      title: risk.title ?? title(describeRef(risk.object), risk),
      evidence: risk.evidence ?? [fact(label, risk.message)],
    }));
  const deleting = `Deleting namespace ${namespace}`;
  const isInside = ({ object }: Risk): boolean => object.namespace === namespace;
  const risks = [
    ...listed(forecast.breaks, 'effect', (name) => `${deleting} would break what relies on ${name}`),
    ...listed(forecast.refusals, 'why', (name) => `A teardown of namespace ${namespace} is refused because of ${name}`),
    ...listed(forecast.hangs, 'why', (name) => `${deleting} may hang on ${name}`),
    ...listed(forecast.notes, 'note', (name) => `${deleting} involves ${name}`),
    ...listed(
      forecast.leaves,
      'leaves',
      (name, risk) => `${deleting} leaves behind ${isInside(risk) ? `what ${name} represents` : name}`,
    ),
    ...listed(forecast.destroys, 'destroys', (name) => `${deleting} destroys what ${name} represents`),
    ...listed(forecast.cautions, 'note', (name) => `${deleting} involves ${name}`),
    ...listed(forecast.unverified, 'why', (name) => `Your rights do not show whether ${name} is safe to delete`),
  ].sort((a, b) => Number(a.harmless ?? false) - Number(b.harmless ?? false));
  return [...groupBy(risks, ({ object }) => [objectId(object)]).values()].flatMap((own) =>
    own.slice(0, 1).map(({ object, title, steps, causes, harmless }) =>
      finding('DeletionRisk', object, {
        ...{ title, steps, causes, namespaces: [namespace] },
        evidence: uniqueBy(
          own.flatMap(({ evidence }) => evidence),
          ({ text }) => text,
        ),
        severity: harmless ? 'info' : 'warning',
      }),
    ),
  );
}
