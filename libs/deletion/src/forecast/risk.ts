import { describeRef, SEVERITIES, type Cause, type ObjectRef, type Severity } from '@tenure/findings';

/** One thing that deleting a live namespace would hang, break or leave behind. With no severity, it is a warning. */
export interface Risk {
  object: ObjectRef;
  message: string;
  remedy: string;
  severity?: Severity | undefined;
  causes?: Cause[] | undefined;
}

const rank = ({ severity = 'warning' }: Risk): number => SEVERITIES.indexOf(severity);

/** An object has one finding of a reason, so its risks are joined under the worst, whose remedy is kept. */
export function oneForEachObject(risks: Risk[]): Risk[] {
  const joined = new Map<string, Risk>();
  for (const risk of risks.toSorted((a, b) => rank(a) - rank(b))) {
    const worst = joined.get(describeRef(risk.object));
    if (!worst) joined.set(describeRef(risk.object), { ...risk });
    else if (!worst.message.includes(risk.message)) worst.message += ` ${risk.message}`;
  }
  return [...joined.values()];
}
