// The two uses of a forecast. `explain` shows `findingsOf` it, and `teardown` stops at its `objections`.
import { describeRef, objectId, type Finding } from '@tenure/findings';
import { sentences } from '@tenure/text';
import { groupBy } from '../read/group-by';
import { finding } from '../settings';
import type { Forecast, Risk } from './types';

const MOST_SAID = 5;

export interface Allowances {
  allowBreakage?: boolean | undefined;
  allowUnchecked?: boolean | undefined;
  strict?: boolean | undefined;
}

export interface Objection {
  message: string;
  /** What to do about it. It may end in a command. */
  remedy?: string | undefined;
}

export const describeRisk = ({ object, message }: Risk): string => `${describeRef(object)}: ${message}`;

function objection(opening: string | undefined, risks: Risk[], closing?: string): Objection[] {
  const more = risks.length > MOST_SAID && `The same holds for ${risks.length - MOST_SAID} more.`;
  const message = sentences(opening, ...risks.slice(0, MOST_SAID).map(describeRisk), more, closing);
  return risks.length > 0 ? [{ message, remedy: risks[0]?.remedy }] : [];
}

/** Every reason not to tear the namespace down. */
export function objections(forecast: Forecast, { allowBreakage, allowUnchecked, strict }: Allowances): Objection[] {
  const { refusals, hangs, breaks, unverified, unchecked } = forecast;
  return [
    ...objection(undefined, refusals),
    ...objection(
      'Its deletion could not finish.',
      hangs.filter(({ when }) => when === 'always'),
    ),
    ...objection('Its loss would break others.', allowBreakage ? [] : breaks, 'To accept that, add --allow-breakage.'),
    ...objection(undefined, allowUnchecked ? [] : unverified, 'To accept that risk, add --allow-unchecked.'),
    ...(strict && unchecked.length > 0
      ? [{ message: 'Not everything could be checked, and --strict was given.' }]
      : []),
  ];
}

/** An object has one finding of a reason, so its risks are joined under the worst, whose remedy is kept. */
export function findingsOf(forecast: Forecast, namespace: string): Finding[] {
  const { refusals, breaks, hangs, leaves, notes, destroys, cautions, unverified } = forecast;
  const outcome = (risk: Risk): Risk =>
    risk.object.namespace === namespace ? { ...risk, message: `When it is deleted: ${risk.message}` } : risk;
  const risks = [
    ...[...breaks, ...refusals, ...hangs, ...notes, ...leaves.map(outcome), ...destroys.map(outcome), ...cautions],
    ...unverified,
  ].sort((a, b) => Number(a.harmless ?? false) - Number(b.harmless ?? false));
  return [...groupBy(risks, ({ object }) => [objectId(object)]).values()].flatMap((own) =>
    own.slice(0, 1).map(({ object, remedy, causes, harmless }) =>
      finding('DeletionRisk', object, {
        message: sentences(...new Set(own.map(({ message }) => message))),
        ...{ remedy, causes, namespaces: [namespace] },
        severity: harmless ? 'info' : 'warning',
      }),
    ),
  );
}
