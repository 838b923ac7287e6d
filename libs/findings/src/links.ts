import { findingId, type Cause, type Finding, type ObjectRef } from './finding';

/** Gives the open findings that explain a finding or a cause. `find` looks one up by its reason and its object. */
export type Link = (
  effect: Cause & Pick<Finding, 'namespaces'>,
  find: (reason: string, object: ObjectRef) => Finding[],
) => Finding[];

/** The `source` of a cause that is a finalizer. */
export const finalizerSource = (finalizer: string): string => `finalizer ${finalizer}`;

const namespaceOf = ({ kind, name, namespace }: ObjectRef): string | undefined =>
  kind === 'Namespace' ? name : namespace;

/** Whether a finding is about this namespace, about something in it, or about a reference to it. */
export function concerns(finding: Finding, namespace: string): boolean {
  const within = ({ object }: Cause): boolean => namespaceOf(object) === namespace;
  return within(finding) || finding.causes.some(within) || (finding.namespaces ?? []).includes(namespace);
}

const asCause = ({
  reason,
  title,
  evidence,
  steps,
  state,
  began,
  message,
  object,
  remedy,
  causes,
}: Finding): Cause => ({
  ...{ reason, title, evidence, steps, state, began, message, object, remedy },
  ...(causes.length > 0 && { causes }),
});

/**
 * Services know nothing of each other's findings. This joins them by object, so that a chain of causes runs from an
 * Argo CD list, through a stuck namespace and a finalizer, to the server that does not answer.
 */
export function linkFindings(findings: Finding[], links: Link[]): Finding[] {
  const byId = new Map(findings.map((each) => [findingId(each), each]));
  const find = (reason: string, object: ObjectRef): Finding[] => [byId.get(findingId({ reason, object })) ?? []].flat();
  // An Application can wait for a namespace that waits for it, so no finding is linked below itself.
  const linked = <Effect extends Cause>(effect: Effect, above: string[]): Effect => {
    const path = [...above, findingId(effect)];
    const explanations = links.flatMap((link) => link(effect, find)).filter((each) => !path.includes(findingId(each)));
    const causes = [
      ...(effect.causes ?? []).map((each) => linked(each, path)),
      ...explanations.map((each) => asCause(linked(each, path))),
    ];
    return causes.length > 0 ? { ...effect, causes } : effect;
  };
  return findings.map((each) => linked(each, []));
}
