import type { TenureError } from '@tenure/errors';
import type { Malformed } from '@tenure/bus';
import { idOf } from '@tenure/kube';
import { fact, next } from './account';
import { describeRef, finding, refTo, type Finding, type ObjectRef } from './finding';
import { kubectl } from './wording';

export function remedyFor(error: TenureError): string {
  if (error.is('Unexpected')) return 'This is a bug in Tenure. Please report it, with the stack trace from the log.';
  if (error.is('Forbidden')) return 'Grant Tenure the right that the error names. It tries again by itself.';
  if (error.is('Unauthorized')) return "Renew Tenure's credential. It tries again by itself.";
  if (error.errorClass === 'Denied')
    return 'Get the webhook, policy or quota that refused the request to allow it. Tenure tries again by itself.';
  if (error.errorClass === 'Terminal')
    return 'Correct what the error names. Tenure tries again when the object changes, or when it restarts.';
  return 'Check the server that the error names. Tenure keeps trying.';
}

export function failureFinding(
  reason: 'InspectionFailed' | 'RepairFailed',
  object: ObjectRef,
  error: TenureError,
  namespaces?: string[],
): Finding {
  return finding(reason, object, {
    title: `Tenure could not ${reason === 'RepairFailed' ? 'repair' : 'inspect'} ${describeRef(object)}`,
    evidence: [fact('error', `The error was: ${error.message}`)],
    steps: [next.repairs(remedyFor(error))],
    namespaces,
  });
}

export function malformedFinding({ kind, key, what, why }: Malformed): Finding {
  const object = refTo(kind, idOf(key));
  return what === 'object'
    ? finding('ObjectMalformed', object, {
        title: `Tenure cannot read ${describeRef(object)}, and leaves it alone`,
        evidence: [fact('why', `The object is not as expected: ${why}`)],
        steps: [
          next.reads('Look at the object.', kubectl('describe', kind, object)),
          next.repairs('Correct the field that the error names, wherever the object is defined.'),
        ],
      })
    : finding('MessageMalformed', object, {
        title: `The message about ${describeRef(object)} on NATS cannot be read`,
        evidence: [fact('why', `The message is not as expected: ${why}`)],
        steps: [
          next.repairs(
            "Tenure's watcher automatically replaces the unreadable NATS message. If the fault comes back, finish any upgrade of Tenure, or find what else publishes under bus.prefix.",
          ),
        ],
      });
}
