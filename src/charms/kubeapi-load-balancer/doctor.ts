export const doctorActions = {};
