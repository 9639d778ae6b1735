/** Who may call each route: Admin, Reader, Subscriber, or anyone. It is written by hand, apart from the routes. */
const RULES = {
  anyone: ['GET /healthz', 'GET /readyz', 'POST /v1/token'],
  ARS: [
    'GET /v1/me',
    'GET /v1/scenarios',
    'GET /v1/scenarios/{id}',
    'GET /v1/tags',
    'GET /v1/jobs',
    'GET /v1/jobs/{id}',
    'POST /v1/filter-tests',
  ],
  AS: ['DELETE /v1/jobs/{id}'],
  S: [
    'GET /v1/usage',
    'GET /v1/fences',
    'GET PUT DELETE /v1/fences/{id}',
    'GET /v1/audiences',
    'GET PUT DELETE /v1/audiences/{id}',
    'GET /v1/audiences/{id}/members',
    'GET POST /v1/subscriptions',
    'GET PATCH DELETE /v1/subscriptions/{id}',
    'GET /v1/channels',
    'GET DELETE /v1/channels/{id}',
  ],
  AR: [
    'GET /v1/admins',
    'GET /v1/admins/{id}',
    'GET /v1/sources',
    'GET /v1/sources/{id}',
    'GET /v1/subscribers',
    'GET /v1/subscribers/{id}',
    'GET /v1/subscribers/{id}/usage',
    'GET /v1/quota-defaults',
    'GET /v1/live-tags',
    'GET /v1/live-tags/{name}',
    'GET /v1/alarms',
    'GET /v1/cells',
    'GET /v1/cells/{id}',
    'GET /v1/tag-sets',
    'GET /v1/tag-sets/{id}',
    'GET /v1/tag-sets/{id}/versions',
    'GET /v1/tag-watches',
    'GET /v1/tag-watches/{id}',
    'GET /v1/opt-outs',
    'GET /v1/audit',
    'GET /v1/audit/export',
  ],
  A: [
    'POST /v1/admins',
    'PATCH DELETE /v1/admins/{id}',
    'POST /v1/admins/{id}/secrets',
    'PUT DELETE /v1/sources/{id}',
    'GET /v1/sources/{id}/dead-letters',
    'POST /v1/sources/{id}/dead-letters/resend',
    'POST /v1/source-tests',
    'PUT DELETE /v1/scenarios/{id}',
    'POST /v1/subscribers',
    'PATCH DELETE /v1/subscribers/{id}',
    'POST /v1/subscribers/{id}/secrets',
    'PUT /v1/quota-defaults',
    'PUT DELETE /v1/live-tags/{name}',
    'PUT DELETE /v1/live-tags/{name}/history',
    'PUT DELETE /v1/cells',
    'PUT PATCH DELETE /v1/tag-sets/{id}',
    'POST /v1/tag-sets/{id}/rollback',
    'PUT DELETE /v1/tag-watches/{id}',
    'POST /v1/opt-outs',
    'POST /v1/opt-outs/removals',
    'POST /v1/opt-outs/checks',
    'PUT DELETE /v1/opt-outs/list',
    'POST /v1/erasures',
    'POST /v1/pseudonym-resolutions',
    'POST /v1/audit/subject-searches',
  ],
};

const ROLE_OF_LETTER = { A: 'admin', R: 'reader', S: 'subscriber' };

/** By "METHOD PATH": the roles, or "anyone". */
export const ROLES_OF_ROUTE = Object.fromEntries(
  Object.entries(RULES).flatMap(([letters, lines]) => {
    const roles = letters === 'anyone' ? letters : [...letters].map((letter) => ROLE_OF_LETTER[letter]);
    return lines.flatMap((line) => {
      const methods = line.split(' ');
      const path = methods.pop();
      return methods.map((method) => [`${method} ${path}`, roles]);
    });
  }),
);
