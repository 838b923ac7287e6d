import { quote } from '@tenure/text';
import type { ErrorReason } from './reasons';
import { TenureError, type ErrorClass } from './taxonomy';

export interface KubernetesRequest {
  /** What was tried, such as `patch persistentvolumes data-1`. */
  action: string;
  plural?: string;
  name?: string;
}

export interface KubernetesResponse {
  code: number;
  body: string;
  retryAfter?: string;
}

interface Status {
  message?: string;
  details?: { kind?: string; name?: string; causes?: { reason?: string }[] };
}

const MESSAGE_LIMIT = 2000;

function parseStatus(body: string): Status {
  try {
    const status = JSON.parse(body) as Status | null;
    if (typeof status?.message === 'string') return status;
  } catch {
    // A missing CRD, a dead aggregated API and most proxies answer in plain text.
  }
  return { message: body.trim() };
}

/** The body is read before the code, because a webhook may refuse with any code that it likes. */
function judge(request: KubernetesRequest, code: number, { message = '', details }: Status): [ErrorClass, ErrorReason] {
  if (/admission webhook .* denied the request|ValidatingAdmissionPolicy /.test(message))
    return ['Denied', 'AdmissionRefused'];
  if (message.includes('failed calling webhook')) return ['Transient', 'WebhookUnavailable'];
  if (details?.causes?.some((cause) => cause.reason === 'NamespaceTerminating'))
    return ['Gone', 'NamespaceTerminating'];
  if (code === 404) {
    if (request.name !== undefined && details?.name === request.name && details.kind === request.plural)
      return ['Gone', 'NotFound'];
    if (details?.kind === 'namespaces' && request.plural !== 'namespaces') return ['Gone', 'NamespaceMissing'];
    return ['Pending', 'KindMissing'];
  }
  if (code === 401) return ['Denied', 'Unauthorized'];
  if (code === 403) return ['Denied', message.includes('exceeded quota') ? 'QuotaExceeded' : 'Forbidden'];
  if (code === 409) return ['Conflict', 'Conflict'];
  if (code === 410) return ['Transient', 'Expired'];
  if (code === 429) return ['Transient', 'Throttled'];
  if ([400, 405, 413, 415, 422].includes(code)) return ['Terminal', 'Invalid'];
  return ['Transient', 'ServerError'];
}

export function classifyKubernetes(request: KubernetesRequest, response: KubernetesResponse): TenureError {
  const { code } = response;
  const status = parseStatus(response.body);
  const [errorClass, reason] = judge(request, code, status);
  const message = quote(status.message, MESSAGE_LIMIT);
  const words =
    reason === 'Unauthorized'
      ? 'the API server rejected the credential, which may have expired (401)'
      : message || `HTTP ${code}`;
  const seconds = Number(response.retryAfter);
  return new TenureError(errorClass, reason, `cannot ${request.action}: ${words}`, {
    code,
    cause: { message },
    retryAfterMs: seconds > 0 ? seconds * 1000 : undefined,
  });
}
