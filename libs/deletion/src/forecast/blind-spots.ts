// The checks that need rights outside the namespace, which a Tenant's owner does not have.
import type { BlindSpot } from './facts';

export const BLIND_SPOTS = {
  argoLists: {
    check: "Whether Argo CD's list of namespaces includes this namespace.",
    stake: 'If it does, and nothing prunes the list, Argo CD stops deploying to the whole cluster.',
  },
  temporal: {
    check: 'Whether another namespace uses the same Temporal cluster, namespace or schedule.',
    stake: 'If one does, its workflows and their history are destroyed too.',
  },
  served: {
    check: 'Whether this namespace serves a webhook or an API for the cluster.',
    stake: 'If it does, requests from other namespaces fail once it has gone.',
  },
  operators: {
    check: 'Whether other namespaces use an operator that runs in this one.',
    stake: 'If they do, their objects are no longer managed, and cannot finish deleting.',
  },
  volumes: {
    check: 'Which volumes depend on this namespace.',
    stake:
      'A retained volume stays with its data and its cost, and a storage driver in this namespace stops serving other namespaces.',
  },
  makers: {
    check: 'Whether a GitOps tool puts back what is deleted.',
    stake: 'If one does, it may create the cloud resource again before the namespace is deleted.',
  },
  owned: {
    check: 'Whether this namespace owns another namespace, or other cluster-scoped objects.',
    stake: 'Kubernetes deletes those with it.',
  },
  helm: {
    check: 'Whether a Helm release in this namespace has objects elsewhere.',
    stake: 'Those would stay, and block the next installation of the chart.',
  },
} satisfies Record<string, BlindSpot>;
