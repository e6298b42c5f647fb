# A patch for Argo CD's ConfigMap, which adds a health check. Do not apply it as a whole object.
# docs/gitops.md explains it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.sketchlog.io_SketchLogCluster: |
    local byPhase = {Ready = "Healthy", Pending = "Progressing", Error = "Degraded"}
    -- These are Pending, but waiting does not end them.
    local byReason = {
      Paused = "Suspended",
      RolloutPaused = "Suspended",
      WouldLoseData = "Degraded",
      EarlierRelease = "Degraded",
      ClaimTerminating = "Degraded",
      FieldConflict = "Degraded",
      MissingAPI = "Degraded",
    }

    local status = obj.status or {}
    if status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Ready" then
          return {
            status = byReason[condition.reason] or byPhase[status.phase],
            message = condition.reason .. ": " .. condition.message,
          }
        end
      end
    end
    return {status = "Progressing", message = "waiting for the operator to see this spec"}
