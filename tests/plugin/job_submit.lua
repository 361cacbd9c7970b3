-- A site's own plugin, which acts on the job's --comment.
function slurm_job_submit(job)
    if job.comment == "lua" then
        job.admin_comment = "from-lua"
        job.time_limit = 7
        slurm.log_user("a word from Lua")
    elseif job.comment == "route" then
        job.partition = "small"
    elseif job.comment == "refuse" then
        slurm.log_user("refused by Lua")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end

function slurm_job_modify()
    return slurm.SUCCESS
end
