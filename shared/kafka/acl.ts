import type { WireAcl } from './kafkajs-internals.ts';

const ANY = 1;
const PERMISSIONS = { deny: 2, allow: 3 };
export type Permission = keyof typeof PERMISSIONS;
const RESOURCE_TYPES = { topic: 2, group: 3, cluster: 4, transactionalId: 5, delegationToken: 6, user: 7 };
const PATTERNS = { literal: 3, prefixed: 4 };
const OPERATIONS = {
  all: 2,
  read: 3,
  write: 4,
  create: 5,
  delete: 6,
  alter: 7,
  describe: 8,
  clusterAction: 9,
  describeConfigs: 10,
  alterConfigs: 11,
  idempotentWrite: 12,
  createTokens: 13,
  describeTokens: 14,
};

/** A permission, from any host. */
export interface Acl {
  /** As Kafka writes it: `User:name`. */
  principal: string;
  resourceType: keyof typeof RESOURCE_TYPES;
  /** The cluster's name is always `kafka-cluster`. */
  name: string;
  pattern: keyof typeof PATTERNS;
  operation: keyof typeof OPERATIONS;
}

/** A principal, or the fields that must be equal. */
export type AclFilter = string | Partial<Acl>;

export function wireFilter(filter: AclFilter, permission: Permission): WireAcl {
  const { principal, resourceType, name, pattern, operation }: Partial<Acl> =
    typeof filter === 'string' ? { principal: filter } : filter;
  return {
    principal: principal ?? null,
    resourceType: resourceType ? RESOURCE_TYPES[resourceType] : ANY,
    resourceName: name ?? null,
    resourcePatternType: pattern ? PATTERNS[pattern] : ANY,
    operation: operation ? OPERATIONS[operation] : ANY,
    host: '*',
    permissionType: PERMISSIONS[permission],
  };
}

function nameOf<Name extends string>(codes: Record<Name, number>, code: number): Name {
  return (Object.keys(codes) as Name[]).find((name) => codes[name] === code) ?? (String(code) as Name);
}

export function aclFromWire(
  resource: { resourceType: number; resourceName: string; resourcePatternType: number },
  { principal, operation }: { principal: string; operation: number },
): Acl {
  return {
    principal,
    resourceType: nameOf(RESOURCE_TYPES, resource.resourceType),
    name: resource.resourceName,
    pattern: nameOf(PATTERNS, resource.resourcePatternType),
    operation: nameOf(OPERATIONS, operation),
  };
}

export function aclKey({ principal, resourceType, name, pattern, operation }: Acl): string {
  return JSON.stringify([principal, resourceType, name, pattern, operation]);
}
