import type { Check } from '@tenure/controller';
import { fact, next, refTo, type Finding } from '@tenure/findings';
import { keyOf, preferredResources, qualifiedPlural, type KubeObject, type Resource } from '@tenure/kube';
import { command, matchesGlob, someOf } from '@tenure/text';
import { terminating } from '../read/contents';
import { Evidence } from '../read/evidence';
import { finding } from '../settings';
import { MOST_NAMED } from './remedies';

const FIX = 'https://github.com/argoproj-labs/argocd-operator/pull/2280';

interface Instance extends KubeObject {
  spec?: { sourceNamespaces?: unknown };
}

function affected(type: Resource, { metadata, spec }: Instance, dying: string[]): Finding[] {
  const patterns = [spec?.sourceNamespaces].flat().filter((each) => typeof each === 'string');
  const names = dying.filter((name) => patterns.some((pattern) => matchesGlob(pattern, name)));
  const [first] = names;
  if (first === undefined) return [];
  return [
    finding('ManagedNamespaceTerminating', refTo(type, metadata), {
      namespaces: names,
      title: `ArgoCD ${keyOf(metadata)} takes Applications from a Terminating namespace`,
      state: 'names it in spec.sourceNamespaces',
      evidence: [
        fact(
          'why',
          `The instance's spec.sourceNamespaces covers namespaces that are Terminating: ${someOf(names, MOST_NAMED)}.`,
        ),
        fact(
          'effect',
          "An older argocd-operator fails to create its Role there, and stops reconciling this instance. Argo CD's UI may then show no Applications.",
        ),
      ],
      steps: [
        next.reads(
          'See what holds each namespace, and wait until the namespace is deleted.',
          command('tenure', 'explain', first, '--wait'),
        ),
        next.repairs(`Upgrade argocd-operator to a release that has ${FIX}, which skips such a namespace.`),
      ],
    }),
  ];
}

/** Finds the ArgoCD objects of argocd-operator that take Applications from a Terminating namespace. */
export const terminatingSources: Check = async (context) => {
  const dying = terminating(context).map(({ name }) => name);
  if (dying.length === 0) return {};
  const evidence = new Evidence(context);
  const type = preferredResources(await evidence.discovery()).find(
    (each) => qualifiedPlural(each) === 'argocds.argoproj.io',
  );
  if (!type) return {};
  const instances = (await evidence.list(type, {})) ?? [];
  return { findings: instances.flatMap((each) => affected(type, each, dying)), unchecked: evidence.unchecked };
};
