import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import { unlisted, type Check } from '@tenure/controller';
import { Definitions, Namespaces, Tenants } from '@tenure/events';
import { fact, next, type Finding } from '@tenure/findings';
import { keyOf, preferredResources, qualifiedPlural, type KubeObject, type Raw } from '@tenure/kube';
import { command, counted, someOf } from '@tenure/text';
import { Catalogue } from '../catalogue/catalogue';
import { conversionCause } from '../causes/admission';
import { parseFailure } from '../causes/conditions';
import { isContainer } from '../forecast/marks';
import { isOneOf, refOf, type Item } from '../read/item';
import { finding, type DeletionConfig } from '../settings';
import { collectedWith, finalizerRisks, MOST_NAMED, namesOf, webhookRisks } from './cascade';
import { SearchEvidence } from './search-evidence';

/** Only the spec of an object with a finalizer can tell what its deletion destroys. */
const wholeIfHeld = (object: KubeObject): KubeObject[] => [
  object.metadata.finalizers?.length
    ? object
    : { metadata: { ...object.metadata, annotations: undefined, managedFields: undefined } },
];

/** Says what deleting a live CRD would do. Kubernetes first deletes every object of its kind, in every namespace. */
export const definitionForecast =
  (config: DeletionConfig, definition: KubeObject): Check =>
  async (context) => {
    const evidence = new SearchEvidence(context);
    const target: Item = { type: Definitions, object: definition };
    const { name } = definition.metadata;
    const { kind } = (definition as Raw<V1CustomResourceDefinition>).spec.names;
    const type = preferredResources(await evidence.discovery()).find((each) => qualifiedPlural(each) === name);
    if (!type)
      return { unchecked: [{ what: name, why: 'the CRD serves no version, so its objects cannot be listed' }] };

    const listed = await evidence.collect('doomed', type, {}, wholeIfHeld);
    if ('error' in listed) {
      const failure = parseFailure(listed.error.message);
      const cause = failure.type === 'conversion' && (await conversionCause(evidence, type, failure.words));
      const hang: Finding[] = cause
        ? [
            finding('DeletionRisk', refOf(target), {
              ...cause,
              title: `Deleting CRD ${name} would hang: ${cause.state}`,
            }),
          ]
        : [];
      return { findings: hang, unchecked: [unlisted(type, undefined, listed.error)] };
    }

    const items = listed.objects.map((object) => ({ type, object }));
    const owned = await collectedWith(evidence, [target, ...items]);
    const containers = owned.filter(isContainer);
    const claims = owned.filter((item) => isOneOf(item, 'persistentvolumeclaims', 'persistentvolumes'));
    const others = owned.filter(
      (item) => !isContainer(item) && !isOneOf(item, 'persistentvolumeclaims', 'persistentvolumes'),
    );
    const finalizers = await finalizerRisks(evidence, new Catalogue(config.finalizers), [target, ...items, ...owned]);
    const webhooks = await webhookRisks(evidence, target, [...items, ...owned]);
    if (items.length + owned.length + finalizers.evidence.length === 0)
      return { findings: webhooks, unchecked: evidence.unchecked };

    const homes = new Set(items.flatMap(({ object }) => object.metadata.namespace ?? []));
    const everywhere = type.namespaced ? ['-A'] : [];
    const objects = counted(items.length, `${kind} object`);
    const names = items.map(({ object }) => keyOf(object.metadata));
    const risk = finding('DeletionRisk', refOf(target), {
      title: `Deleting CRD ${name} deletes ${objects}${finalizers.hangs ? ', and would hang' : ''}`,
      evidence: [
        items.length > 0 &&
          fact(
            'destroys',
            `Kubernetes deletes every ${kind}${homes.size > 0 ? `, in ${counted(homes.size, 'namespace')}` : ''}: ${someOf(names, MOST_NAMED)}.`,
          ),
        containers.length > 0 &&
          fact('destroys', `The garbage collector then deletes ${namesOf(containers)}, with all that is in them.`),
        claims.length > 0 &&
          fact('destroys', `The garbage collector deletes ${namesOf(claims)}. Data that is not retained is lost.`),
        others.length > 0 && fact('destroys', `The garbage collector also deletes ${namesOf(others)}.`),
        name === qualifiedPlural(Tenants) &&
          containers.some((item) => isOneOf(item, Namespaces.plural)) &&
          fact('note', "A Tenant's spec.preventDeletion does not stop this, because no webhook is asked."),
        ...finalizers.evidence,
      ],
      steps: [
        next.reads(
          'Keep the CRD while any of these objects is needed. See the objects, and save those that you want.',
          command('kubectl', 'get', name, ...everywhere, '-o', 'yaml'),
        ),
        ...finalizers.steps,
        next.destroys(
          'To remove the kind for good, first delete its objects while their controller still runs. Delete the CRD once they have gone.',
        ),
      ],
    });
    return { findings: [risk, ...webhooks], unchecked: evidence.unchecked };
  };
