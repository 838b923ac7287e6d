import { indexOn, type Index } from '@tenure/bus';
import {
  ApiServices,
  ClusterRoleBindings,
  Definitions,
  MutatingWebhooks,
  ReleasedVolumes,
  RoleBindings,
  ValidatingWebhooks,
  Volumes,
  type Identity,
  type Kind,
} from '@tenure/events';
import { fact, kubectl, next, type LabelledFact, type Severity } from '@tenure/findings';
import { keyOf } from '@tenure/kube';
import { dropConversion, removeSubjects, removeWebhooks, unregisterApi, type ConditionalStep } from './removals';

/** One way in which an object points into a namespace. */
export interface NamespaceReference {
  namespace: string;
  /** Such as `Webhook a.example.com calls Service ci-42/hook`. */
  what: string;
  /** What happens while that namespace does not exist. */
  consequence: string;
}

/** A kind whose objects can point into a namespace, and outlive it. */
export interface Referrer<T extends Identity = Identity> {
  kind: Kind<T>;
  severity?: Severity;
  /** Set if the namespace serves the object, which stops working without it. Otherwise it is only left behind. */
  served?: boolean;
  references(object: T): NamespaceReference[];
  /** Takes out the references into `namespaces`. */
  removal(object: T, namespaces: string[]): ConditionalStep;
  byNamespace: Index<T>;
}

function referrer<T extends Identity>(kind: Kind<T>, rules: Omit<Referrer<T>, 'kind' | 'byNamespace'>): Referrer {
  const byNamespace = indexOn(kind, (object) => rules.references(object).map(({ namespace }) => namespace));
  return { ...rules, kind, byNamespace };
}

const webhooks = (kind: typeof ValidatingWebhooks): Referrer =>
  referrer(kind, {
    served: true,
    references: (configuration) =>
      configuration.webhooks.flatMap(({ name, service, failsClosed }) => {
        if (!service) return [];
        const effect = failsClosed ? 'is refused, deletions included' : 'passes unchecked';
        return {
          namespace: service.namespace,
          what: `Webhook ${name} calls Service ${keyOf(service)}`,
          consequence: `Every request that the webhook matches ${effect}.`,
        };
      }),
    removal: (configuration, namespaces) =>
      removeWebhooks(kind, configuration, ({ namespace }) => namespaces.includes(namespace)),
  });

const bindings = (kind: typeof RoleBindings): Referrer =>
  referrer(kind, {
    references: ({ guests, role, builtIn }) =>
      (builtIn ? [] : guests).map((subject) => ({
        namespace: subject.namespace,
        what: `The binding names ${subject.kind} ${subject.kind === 'ServiceAccount' ? keyOf(subject) : subject.name}`,
        consequence: `Whoever creates a namespace of that name inherits ${role.kind} ${role.name}.`,
      })),
    removal: (binding, namespaces) => removeSubjects(kind, binding, namespaces),
  });

const volumes = (kind: typeof Volumes): Referrer =>
  referrer(kind, {
    severity: 'info',
    references: ({ claim, phase, retained }) =>
      [claim && (phase === 'Released' || retained) ? claim : []].flat().map((each) => ({
        namespace: each.namespace,
        what: `The volume is reserved for claim ${keyOf(each)}`,
        consequence: 'The volume stays Released, with its data, and a new claim of that name will not bind to it.',
      })),
    removal: (volume) => () =>
      next.reads(
        "Decide whether the volume's data is still wanted. See where that data is.",
        kubectl('describe', Volumes, volume),
      ),
  });

export const ALL_BUT_VOLUMES: Referrer[] = [
  webhooks(ValidatingWebhooks),
  webhooks(MutatingWebhooks),
  bindings(ClusterRoleBindings),
  bindings(RoleBindings),
  referrer(ApiServices, {
    served: true,
    references: ({ service }) =>
      [service ?? []].flat().map((each) => ({
        namespace: each.namespace,
        what: `The API is served by Service ${keyOf(each)}`,
        consequence: 'While that Service is unavailable, no namespace can finish deleting.',
      })),
    removal: unregisterApi,
  }),
  referrer(Definitions, {
    served: true,
    references: ({ conversionService }) =>
      [conversionService ?? []].flat().map((each) => ({
        namespace: each.namespace,
        what: `The CRD's conversion webhook is Service ${keyOf(each)}`,
        consequence:
          "The CRD's objects cannot be read in any other version, so a namespace that has one may never finish deleting.",
      })),
    removal: (each) => dropConversion(each, each.conversionService),
  }),
];

/** For a namespace that is still there. A volume that is to be retained would be Released by its deletion. */
export const RETAINED_VOLUMES = volumes(Volumes);

/** For a namespace that has gone. The service need not hear of a volume until that is Released. */
export const OUTLIVING = [...ALL_BUT_VOLUMES, volumes(ReleasedVolumes)];

const MOST_SAID = 10;
const distinct = (texts: string[]): string[] => [...new Set(texts)].slice(0, MOST_SAID);

/** The references, and their consequences. */
export const describeReferences = (references: NamespaceReference[]): LabelledFact[] => [
  fact('refers', distinct(references.map(({ what }) => `${what}.`)).join(' ')),
  fact('effect', distinct(references.map(({ consequence }) => consequence)).join(' ')),
];
