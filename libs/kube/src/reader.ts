import { randomUUID } from 'node:crypto';
import type {
  V1APIResourceList,
  V1ResourceAttributes,
  V1SelfSubjectReviewStatus,
  V1SubjectAccessReviewStatus,
  V1SubjectRulesReviewStatus,
} from '@kubernetes/client-node';
import { classify } from '@tenure/errors';
import type { GetOptions, KubeClient, ListOptions, LogOptions, Page } from './client';
import { apiPath, groupOf, resource, type KubeObject, type ObjectId, type Resource } from './resources';

/** No namespace can have this name, so a review of it shows the cluster-wide rights alone. */
export const NOWHERE = 'tenure.nowhere';

const NAMESPACES = resource('v1', 'Namespace', 'namespaces', 'cluster');
/** A webhook may take 30 s to time out, and only then does the API server name it. */
const ADMISSION_MS = 40_000;

/** The calls that change nothing, all cancelled by one signal. An inspection gets this, so it cannot write. */
export class KubeReader {
  constructor(
    private readonly client: KubeClient,
    private readonly signal?: AbortSignal,
  ) {}

  /** The address at which this client reaches the cluster. */
  get server(): URL {
    return this.client.credentials.server;
  }

  /** The API server's time, in epoch milliseconds. */
  now(): number {
    return this.client.clock.now();
  }

  wasDelayedSince(time: number): boolean {
    return this.client.wasDelayedSince(time);
  }

  /** Throws a Conflict if a 429 or a sign-in has delayed requests since `decidedAt`. */
  assertFresh(decidedAt: number): void {
    this.client.assertFresh(decidedAt);
  }

  get<T = KubeObject>(target: Resource, id: ObjectId, options: GetOptions = {}): Promise<T> {
    return this.client.get<T>(target, id, { ...options, signal: this.signal });
  }

  list<T = KubeObject>(target: Resource, options: ListOptions = {}): Promise<T[]> {
    return this.client.list<T>(target, { ...options, signal: this.signal });
  }

  pages(target: Resource, options: ListOptions = {}): AsyncGenerator<Page<KubeObject>> {
    return this.client.pages(target, { ...options, signal: this.signal });
  }

  /** A slow kubelet must not hold up other reads, so a log has limits of its own, and the caller's signal. */
  log(pod: ObjectId, options: LogOptions): Promise<string> {
    return this.client.withOwnLimits().log(pod, options);
  }

  /** A path that is not an object's, such as `/apis` or `/version`. */
  path<T>(path: string, accept?: string, timeoutMs?: number): Promise<T> {
    return this.client.request<T>('get', {
      action: `get ${path}`,
      method: 'GET',
      path,
      accept,
      timeoutMs,
      signal: this.signal,
    });
  }

  /**
   * Whether the API server serves a kind. This asks discovery, which needs no right. RBAC would refuse a list before
   * the kind is looked up.
   */
  async serves(target: Resource): Promise<boolean> {
    try {
      const { resources } = await this.path<V1APIResourceList>(apiPath(target.apiVersion));
      return resources.some(({ name }) => name === target.plural);
    } catch (error) {
      if (classify(error).is('KindMissing')) return false;
      throw error;
    }
  }

  /**
   * Whether the RBAC `subject`, or without one this client, may do something. A review is a POST, but stores nothing.
   */
  accessReview(
    resourceAttributes: V1ResourceAttributes,
    subject?: { user: string; groups: string[] },
  ): Promise<V1SubjectAccessReviewStatus> {
    return this.review(subject ? 'SubjectAccessReview' : 'SelfSubjectAccessReview', { resourceAttributes, ...subject });
  }

  /** All that this client may do in a namespace, in one request. */
  rulesReview(namespace: string): Promise<V1SubjectRulesReviewStatus> {
    return this.review('SelfSubjectRulesReview', { namespace });
  }

  /**
   * Shows the admission webhooks and policies a new namespace with these labels, and throws what they answer. It is a
   * dry run. A webhook may ignore that flag, so the name is random. The object also has a resourceVersion, with which the
   * API server could not store it even if the flag were lost on the way.
   */
  async tryNamespace(labels: Record<string, string>): Promise<void> {
    const metadata = { name: `tenure-dry-run-${randomUUID().slice(-12)}`, labels, resourceVersion: '1' };
    const options = { dryRun: true, timeoutMs: ADMISSION_MS, signal: this.signal };
    await this.client.create(NAMESPACES, { apiVersion: 'v1', kind: 'Namespace', metadata }, options);
  }

  /** The user and groups as which the API server knows this client, and its Pod's UID. It needs Kubernetes 1.28. */
  async whoAmI(): Promise<{ user: string; groups: string[]; pod?: string | undefined }> {
    const { userInfo } = await this.review<V1SelfSubjectReviewStatus>('SelfSubjectReview', undefined, 'authentication');
    const [pod] = userInfo?.extra?.['authentication.kubernetes.io/pod-uid'] ?? [];
    return { user: userInfo?.username ?? '', groups: userInfo?.groups ?? [], pod };
  }

  private async review<Status>(kind: string, spec: object | undefined, group = 'authorization'): Promise<Status> {
    const target = resource(`${group}.k8s.io/v1`, kind, `${kind.toLowerCase()}s`, 'cluster');
    const answer = await this.client.create<{ status: Status }>(
      target,
      { apiVersion: target.apiVersion, kind, spec },
      { signal: this.signal },
    );
    return answer.status;
  }
}

/** Whether a rules review grants `verb` on every object of a kind, or on the one called `name`. */
export function permits(review: V1SubjectRulesReviewStatus, verb: string, target: Resource, name?: string): boolean {
  const has = (values: string[] | undefined, value: string): boolean =>
    values?.some((each) => each === '*' || each === value) ?? false;
  return review.resourceRules.some(
    (rule) =>
      has(rule.verbs, verb) &&
      has(rule.apiGroups, groupOf(target.apiVersion)) &&
      has(rule.resources, target.plural) &&
      (!rule.resourceNames?.length || (name !== undefined && rule.resourceNames.includes(name))),
  );
}
