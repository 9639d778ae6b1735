export const fieldPresence = "ALTER TABLE monitor ADD field_presence json NOT NULL DEFAULT '{}';";
