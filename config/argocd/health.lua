-- Argo CD's health check for a GatewayScalingPolicy. It needs none of the libraries that Argo CD leaves closed.
-- A ceiling, a hold or a warning leaves a policy Ready, and so fails no sync.
local status = obj.status or {}
local waiting = { status = "Progressing", message = "Waiting for gatescale to see this generation" }

if status.observedGeneration ~= obj.metadata.generation then
  return waiting
end

-- At most one of these conditions is true at a time.
local health = { Ready = "Healthy", Reconciling = "Progressing", Stalled = "Degraded" }
for _, condition in ipairs(status.conditions or {}) do
  if condition.status == "True" and health[condition.type] then
    return { status = health[condition.type], message = condition.message }
  end
end
return waiting
