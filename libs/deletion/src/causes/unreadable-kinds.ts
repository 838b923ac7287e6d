import type { Check } from '@tenure/controller';
import { Definitions } from '@tenure/events';
import { fact } from '@tenure/findings';
import { preferredResources, qualifiedPlural } from '@tenure/kube';
import { quote } from '@tenure/text';
import { Evidence } from '../read/evidence';
import { isDead, serviceHealth } from '../read/service-health';
import { finding } from '../settings';
import { conversionCause } from './admission';
import { parseFailure } from './conditions';

const APPLICATIONS = { name: 'applications.argoproj.io' };

/** Reports a conversion webhook that fails, before any deletion is stuck behind it. Only a command lists every kind. */
export const unreadableKinds: Check = async (context) => {
  const evidence = new Evidence(context);
  const { namespace } = context.focus;
  const kinds = preferredResources(await evidence.discovery()).filter(
    (type) => type.namespaced || namespace === undefined,
  );
  const findings = await Promise.all(
    kinds.map(async (type) => {
      const definition = context.get(Definitions, { name: qualifiedPlural(type) });
      const service = definition.state === 'found' ? definition.value.conversionService : undefined;
      const listed = service && (await evidence.tryList(type, { namespace, metadataOnly: true }));
      if (!listed || 'objects' in listed || listed.error.errorClass === 'Denied') return [];
      // While the API server's own cache cannot convert the objects, it answers only that it is not ready.
      const failure = parseFailure(listed.error.message);
      if (failure.type !== 'conversion' && !isDead(await serviceHealth(evidence, service))) return [];
      const {
        object,
        title,
        evidence: facts,
        steps,
      } = await conversionCause(
        evidence,
        type,
        failure.type === 'conversion' ? failure.words : quote(listed.error.message),
      );
      const argoCd = context.get(Definitions, APPLICATIONS).state === 'found';
      return finding('ConversionWebhookFailing', object, {
        ...{ title, steps },
        evidence: [
          ...facts,
          argoCd &&
            fact(
              'effect',
              'Argo CD lists every kind, so its sync of this cluster fails, unless it excludes this kind.',
            ),
        ],
        ...(namespace && { namespaces: [namespace] }),
      });
    }),
  );
  return { findings: findings.flat() };
};
