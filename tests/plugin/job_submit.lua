-- A site's own plugin: three rules that always hold, and changes that the job's --comment asks for.
local function refuse(text)
    slurm.log_user(text)
    return slurm.ERROR
end

function slurm_job_submit(job)
    local has_gpus = (job.tres_per_node or ""):find("gpu") or (job.tres_per_job or ""):find("gpu")

    if has_gpus and job.comment == "no-account" then
        return refuse("Lua: GPUs need an account")
    elseif (job.comment or ""):find("^say ") then
        return refuse(job.comment:sub(5))
    elseif job.min_cpus > 40 then
        return refuse("Lua: at most 40 CPUs")
    elseif job.partition == "gpus-only" and not has_gpus then
        return refuse("Lua: this partition needs GPUs")
    end

    if job.comment == "append" then
        job.admin_comment = (job.admin_comment or "") .. " from-lua"
        job.time_limit = 7
        slurm.log_user("a word from Lua")
    elseif job.comment == "overwrite" then
        job.admin_comment = "from-lua"
    elseif job.comment == "route" and job.partition == nil or job.comment == "move" then
        job.partition = "second"
    elseif job.comment == "halve" then
        job.cpus_per_task = math.floor(job.cpus_per_task / 2)
        job.min_cpus = math.floor(job.min_cpus / 2)
        job.pn_min_cpus = math.floor(job.pn_min_cpus / 2)
        job.tres_per_task = ""
    elseif job.comment == "one-node" then
        job.min_nodes, job.max_nodes, job.ntasks_per_node = 1, 1, job.num_tasks
    end
    return slurm.SUCCESS
end

function slurm_job_modify()
    return slurm.SUCCESS
end
