// The objects of Argo CD, Flux and Helm, and the marks that they leave on what they deploy.
import { gzipSync } from 'node:zlib';
import { groupOf } from '@tenure/kube';
import type { Manifest } from '@tenure/sandbox';
import { stringify } from 'yaml';
import { K } from '../kinds';
import { OPERATORS } from './installed';
import { mark, type Plot } from './plot';

export interface Deployment {
  namespace: string;
  name: string;
  children: Manifest[];
  /** The namespace that it deploys to by default. */
  target: string;
  /** Whether its deletion deletes what it deployed. */
  prunes: boolean;
  heals: boolean;
  /** It deploys to another cluster. */
  remote: boolean;
  /** Its status does not say what it deployed. */
  silent: boolean;
}

export interface Tool {
  operator: Manifest[];
  controller: string;
  /** The annotation that keeps one object when its deployer is deleted. */
  keep: Record<string, string>;
  /** Whether the finalizer stays until all that was deployed has gone. */
  waits: boolean;
  /** Without one of `needs`, the controller lets the deployer go and deletes nothing. */
  make(plot: Plot, deployment: Deployment): { object: Manifest; needs: Manifest[] };
}

const FLUX = 'finalizers.fluxcd.io';
const versionOf = ({ apiVersion }: Manifest) => apiVersion.split('/').at(-1);

function kubeConfig(plot: Plot, { remote }: Deployment) {
  const needs = remote ? [plot.secret('kubeconfig')] : [];
  return { needs, spec: remote ? { kubeConfig: { secretRef: { name: needs[0].metadata.name } } } : {} };
}

/** Marks the children as a release's, and stores Helm's record of it. */
export function helmRecord(plot: Plot, name: string, target: string, children: Manifest[], namespace = plot.name) {
  const manifest = children
    .map(
      ({ status, ...object }) =>
        `---\n# Source: ${name}/templates/all.yaml\n${stringify(object, { aliasDuplicateObjects: false })}`,
    )
    .join('');
  for (const child of children) {
    mark(child, 'labels', { 'app.kubernetes.io/managed-by': 'Helm' });
    mark(child, 'annotations', { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': target });
  }
  const release = { name, namespace: target, version: 1, info: { status: 'deployed' }, manifest };
  const fields = {
    metadata: { labels: { owner: 'helm', name, status: 'deployed', version: '1' } },
    type: 'helm.sh/release.v1',
    data: { release: btoa(gzipSync(JSON.stringify(release)).toString('base64')) },
  };
  return plot.add(K.Secret, `sh.helm.release.v1.${name}.v1`, fields, namespace);
}

const argoCd: Tool = {
  operator: OPERATORS.argoCd,
  controller: 'argocd-application-controller',
  keep: { 'argocd.argoproj.io/sync-options': 'Delete=false' },
  waits: true,
  make(plot, { namespace, name, children, target, prunes, heals, remote, silent }) {
    const resources = children.map((child) => {
      const { kind, metadata } = child;
      const group = groupOf(child.apiVersion);
      const instance = namespace === 'argocd' ? name : `${namespace}_${name}`;
      const id = `${instance}:${group}/${kind}:${metadata.namespace ?? target}/${metadata.name}`;
      mark(child, 'annotations', { 'argocd.argoproj.io/tracking-id': id });
      const version = versionOf(child);
      return { ...(group && { group }), version, kind, namespace: metadata.namespace, name: metadata.name };
    });
    const server = remote ? 'https://production.example.com' : 'https://kubernetes.default.svc';
    const fields = {
      metadata: prunes ? { finalizers: ['resources-finalizer.argocd.argoproj.io'] } : {},
      spec: {
        project: 'default',
        source: { repoURL: 'https://git.example.com/previews.git', path: name },
        destination: { server, namespace: target },
        syncPolicy: { automated: { selfHeal: heals } },
      },
      status: silent ? {} : { controllerNamespace: 'argocd', sync: { status: 'Synced' }, resources },
    };
    return { object: plot.add(K.Application, name, fields, namespace), needs: [] };
  },
};

const kustomize: Tool = {
  operator: OPERATORS.kustomize,
  controller: 'kustomize-controller',
  keep: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' },
  waits: false,
  make(plot, deployment) {
    const { namespace, name, children, prunes, heals } = deployment;
    const entries = children.map((child) => {
      mark(child, 'labels', {
        'kustomize.toolkit.fluxcd.io/name': name,
        'kustomize.toolkit.fluxcd.io/namespace': namespace,
      });
      const id = [child.metadata.namespace ?? '', child.metadata.name, groupOf(child.apiVersion), child.kind];
      return { id: id.join('_'), v: versionOf(child) };
    });
    const { needs, spec } = kubeConfig(plot, deployment);
    const keeping = plot.random.pick([{ prune: false }, { suspend: true }, { deletionPolicy: 'Orphan' }]);
    const fields = {
      spec: {
        ...{ interval: heals ? '4s' : '60m', prune: true, sourceRef: { kind: 'GitRepository', name: 'previews' } },
        ...spec,
        ...(!prunes && keeping),
      },
      status: { inventory: { entries } },
    };
    return { object: plot.held(K.Kustomization, name, FLUX, fields, namespace), needs };
  },
};

const helm: Tool = {
  operator: OPERATORS.helm,
  controller: 'helm-controller',
  keep: { 'helm.sh/resource-policy': 'keep' },
  waits: true,
  make(plot, deployment) {
    const { namespace, name, children, target, prunes, heals, remote } = deployment;
    for (const child of children)
      mark(child, 'labels', { 'helm.toolkit.fluxcd.io/name': name, 'helm.toolkit.fluxcd.io/namespace': namespace });
    const { needs, spec } = kubeConfig(plot, deployment);
    // A remote release's record is in the remote cluster.
    if (!remote) needs.push(helmRecord(plot, name, target, children, namespace));
    const account = namespace === plot.name && plot.random.percent(30) && plot.add(K.ServiceAccount, name);
    if (account) {
      needs.push(account);
      plot.loose.push([account]);
    }
    const fields = {
      spec: {
        ...{ interval: heals ? '4s' : '60m', releaseName: name, targetNamespace: target, ...spec },
        chart: { spec: { chart: name, sourceRef: { kind: 'HelmRepository', name: 'charts' } } },
        ...(heals && { driftDetection: { mode: 'enabled' } }),
        ...(account && { serviceAccountName: name }),
        ...(!prunes && { suspend: true }),
      },
      status: { storageNamespace: namespace, history: [{ name, namespace: target, version: 1, status: 'deployed' }] },
    };
    return { object: plot.held(K.HelmRelease, name, FLUX, fields, namespace), needs };
  },
};

export const TOOLS = { argoCd, kustomize, helm };
