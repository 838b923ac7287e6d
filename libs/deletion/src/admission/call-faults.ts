// What the error of a failed call to a webhook means, and how to fix it. The words are those of Go's TLS and HTTP clients.
import { fact, next, present, type LabelledFact, type NextStep } from '@tenure/findings';
import { command } from '@tenure/text';
import { parseFailure } from '../causes/conditions';

export interface CallFault {
  /** A few words that follow the webhook's name. */
  state: string;
  meaning: LabelledFact;
  step: NextStep;
  /** Whether every webhook with the same address and caBundle fails too. */
  isServerWide: boolean;
}

const fault = (state: string, meaning: string, step: string, isServerWide = true): CallFault => ({
  ...{ state, isServerWide },
  meaning: fact('cause', meaning),
  step: next.repairs(step),
});

const PUT_CA =
  "Put the CA that signed the server's present certificate into the webhook's clientConfig.caBundle. If cert-manager or the webhook's own operator writes that field, get that program to write it again.";

export const UNUSABLE_BUNDLE = fault('has a bad caBundle', "The webhook's caBundle holds no certificate.", PUT_CA);

export const EXPIRED_BUNDLE = fault(
  'has an expired caBundle',
  "Every certificate in the webhook's caBundle has expired.",
  `Renew the server's certificate if it has expired too. ${PUT_CA}`,
);

const FAULTS: [RegExp, CallFault][] = [
  [
    /x509: certificate has expired or is not yet valid/,
    fault(
      'has an expired certificate',
      "The certificate of the webhook's server, or of its CA, has expired or is not valid yet.",
      "Renew the server's certificate, and restart the server if it still shows the old one. If the CA changes too, put the new CA into the webhook's clientConfig.caBundle.",
    ),
  ],
  [
    /x509: (certificate is (not )?valid for|cannot validate certificate for|certificate relies on legacy Common Name)/,
    fault(
      'has a certificate for another name',
      "The certificate of the webhook's server is not valid for the name that the API server calls.",
      "Issue the server a certificate that has that name among its subject alternative names, or correct the Service or URL in the webhook's clientConfig.",
    ),
  ],
  [/unable to load root certificates/, UNUSABLE_BUNDLE],
  [
    /x509: /,
    fault(
      'has a certificate that is not trusted',
      "The certificate of the webhook's server is not trusted: no CA in the webhook's caBundle has signed it. That happens when the caBundle was never filled in, or when the certificate is replaced and the caBundle is not.",
      PUT_CA,
    ),
  ],
  [
    /server gave HTTP response to HTTPS client|does not look like a TLS handshake/,
    fault(
      'does not speak TLS',
      'The port that the API server calls does not speak TLS.',
      "Point the webhook's clientConfig, or its Service, at the port on which the server speaks TLS.",
    ),
  ],
  [
    /deadline exceeded|Client\.Timeout|i\/o timeout|handshake timeout/,
    fault(
      'does not answer in time',
      "The webhook's server did not answer within the webhook's timeoutSeconds.",
      "Check that the server is not overloaded or hanging, and that no firewall or NetworkPolicy keeps the API server from the server's port.",
      false,
    ),
  ],
  [
    /could not find the requested resource/,
    fault(
      'calls a path that is not served',
      "The webhook's server does not serve the path that the API server calls.",
      "Install the version of the webhook configuration that belongs to the server's version.",
      false,
    ),
  ],
];

/** Nothing if the error says only that the server is down, or is not known. */
export const callFault = (words: string): CallFault | undefined => FAULTS.find(([pattern]) => pattern.test(words))?.[1];

/** What to add to an error of the API server that says "failed calling webhook". */
export function adviceOnFailedCall(message: string): { reasons: LabelledFact[]; remedies: NextStep[] } {
  const failure = parseFailure(message);
  if (failure.type !== 'outage') return { reasons: [], remedies: [] };
  const known = callFault(message);
  return {
    reasons: present([
      fact('why', `Webhook ${failure.webhook} fails closed, and the API server cannot call it.`),
      known?.meaning,
    ]),
    remedies: [
      next.reads(
        "Find the webhook's configuration.",
        command(
          ...['kubectl', 'get', 'validatingwebhookconfigurations,mutatingwebhookconfigurations', '-o'],
          'custom-columns=KIND:.kind,NAME:.metadata.name,WEBHOOKS:.webhooks[*].name',
        ),
      ),
      known?.step ?? next.repairs("Bring back the webhook's server."),
    ],
  };
}
